# What each setting of an ISP buys in robustness, and costs in clean accuracy and image quality.
# The sensor is noisy, so that denoising has something to gain. Ranking these takes 10 photos or more: add --data.root.
extends: min_epsilon.yaml
data:
  limit: 12
sensor:
  shot_noise: 1e-3
  read_noise: 2e-3
isps:
  opencv: {type: opencv}
tradeoff:
  grid:  # each setting in turn; `combine: true` tries every combination
    denoise: [0, 15]
    sharpen: [1.5]
    tone: [1.4]
    jpeg_quality: [50]
classifier:
  model: resnet18.tv_in1k
proxy:
  steps: 200
attack:
  camera_specific: false
  goal: misclassify
  steps: 6
min_epsilon:
  tolerance: 0.13
  queries: 20
