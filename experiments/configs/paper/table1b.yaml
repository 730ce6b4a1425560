# Table 1b: the camera-specific attack (section 4.3), as printed. Needs --data.root.
# libraw and opencv stand in for the paper's two hardware ISPs, and the captures are simulated.
needs_data: true
published: table1b
data:
  limit: 1000
sensor:
  size: 448
  shot_noise: 1e-4
  read_noise: 1e-3
isps:
  libraw: {type: libraw}
  opencv: {type: opencv}
  bilateral: {type: bilateral}
  demosaic: {type: demosaic}
classifier:
  model: resnet101.tv_in1k
  finetune: shared
proxy:
  kind: local
  steps: 1200
attack:
  method: alternating
  camera_specific: true
  epsilon: 2000/65535
  step_size: 50/65535
  steps: 30
  start: uniform
