# Fool the camera behind one lens and spare the same camera behind another (section 5.4), each lens in turn, by
# changing the picture on a display. The rig is a simulation: display, traced lens, noisy sensor and LibRaw.
data:
  limit: 4
sensor:
  size: 224
  shot_noise: 3e-5  # a full well of 33,000 electrons
  read_noise: 2e-4  # 7 electrons
isps:
  libraw: {type: libraw}
lenses:
  double_gauss: {type: double_gauss}
  cooke_triplet: {type: cooke_triplet}
classifier:
  model: resnet50.tv_in1k
proxy:
  kind: global
attack:
  method: anchored
  camera_specific: true
  epsilon: 20/255
  steps: 40
