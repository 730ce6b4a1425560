# The guard at work: `hiding` seems to need a far larger budget than `plain`, and is flagged for it.
extends: min_epsilon.yaml
data: {limit: 8}
isps:
  plain: {type: python, function: "isps.py:plain"}
  hiding: {type: python, function: "isps.py:hiding"}
classifier: {model: resnet18.tv_in1k}
attack: {camera_specific: false, goal: misclassify}
