# Figure 7: a robust classifier attacked through each lens, and directly in RGB, within 16/255. Needs --data.root.
# The paper's robust ResNet-152 is not included. Give your own as classifier.model and classifier.checkpoint;
# with no checkpoint, the model is first hardened against RGB attacks, and stands in for it.
extends: table2.yaml
published: null
amplification: true
classifier:
  finetune: none
hardening:
  trainings: [rgb]
  rgb_epsilon: 4/255
  attack_steps: 3
  unless_checkpoint: true
attack:
  camera_specific: false
  epsilon: 16/255
