# Figure 9: ResNet-50 before and after training on ImageNet-ZI, beside a control trained with no zoom.
# These are the paper's settings: 50 photos per class at ten zooms, labels alone, Adam from 0.01. It gives no batch
# size or length; this is one pass over its 500,000 pictures. They need ImageNet's training set as --data.train_root,
# and would wreck a model on a small set: there, use zoom_defence.yaml.
extends: zoom_figure6.yaml
zoom:
  defence:
    images: 1300000
    per_class: 50
    steps: 3907
    batch_size: 128
    learning_rate: 0.01
    stages: null
    distillation: 0
    clean_share: 0
    update_statistics: true
