# The digital attack of "Adversarial Zoom Lens": crop N pixels, resize, and keep the setting with the lowest
# confidence in the label. With no data.root it attacks built-in photos, in well under a minute.
classifier:
  model: resnet50.tv_in1k
attack:
  method: zoom_grid
zoom:
  mode: digital
  crop: per_side
  pixels: {min: 6, max: 60, step: 6}
