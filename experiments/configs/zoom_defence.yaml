# Fine-tune on zoomed photos, and on the same photos with no zoom as a control; then attack all three models.
# With no data it trains on model-labelled crops of the built-in photos, which only demonstrates the stage.
# By default it learns from the model's own output on the unzoomed photos, so those need no labels.
extends: zoom.yaml
classifier:
  model: resnet18.tv_in1k
zoom:
  defence: {steps: 450}
