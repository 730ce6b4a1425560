# Three ways to fine-tune at equal cost (no attack, attacks in RGB, attacks through the camera), each attacked afresh.
# As shipped it only demonstrates the stages. For a real result add --data.root, --data.train_root and more steps.
extends: min_epsilon.yaml
data:
  limit: 30
isps:
  libraw: {type: libraw}
classifier:
  model: resnet18.tv_in1k
hardening:
  trainings: [plain, rgb, isp]
  steps: 40
  batch_size: 8
attack:
  camera_specific: false
  goal: misclassify
  steps: 6
min_epsilon:
  tolerance: 0.13
  queries: 20
