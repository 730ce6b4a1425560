# Table 1 of "Adversarial Zoom Lens": six models, each on 1,000 images that it classifies correctly, and the
# transfer between them. The paper does not say which DenseNet. Needs --data.root.
extends: zoom.yaml
needs_data: true
published: zoom_table1
data:
  limit: 1000
classifier:
  model:
    - densenet121.tv_in1k
    - resnet50.tv_in1k
    - vgg19.tv_in1k
    - torchvision/googlenet
    - mobilenetv2_100.ra_in1k
    - torchvision/alexnet
