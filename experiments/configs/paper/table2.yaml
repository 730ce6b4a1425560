# Table 2: the optics attack of section 5.4, as printed. Needs --data.root.
# The rig is a simulation, and a double Gauss stands in for the paper's Fujinon.
extends: targeted_optics.yaml
needs_data: true
published: table2
data:
  limit: 1000
classifier:
  model: resnet101.tv_in1k
  finetune: shared
proxy:
  kind: local
attack:
  method: alternating
  step_size: 0.005
  steps: 30
  start: uniform
