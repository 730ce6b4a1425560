# The paper's whole chain at laptop size, with no ISP query during the attack: global proxies, a
# classifier fine-tuned per ISP, local proxies (Algorithm 1) and Algorithm 2.
# With no data it fine-tunes on model-labelled crops of the built-in photos, which only demonstrates the stage.
extends: targeted_isp.yaml
data:
  limit: 3
classifier:
  finetune: per_isp
  training: {images: 80, steps: 30, validations: 1}
proxy:
  kind: local
  steps: 800
  local: {steps_per_image: 100}
attack:
  method: alternating
