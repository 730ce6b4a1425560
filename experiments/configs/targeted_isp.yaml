# Fool one camera and spare the others (section 4.3), each camera in turn. A few minutes on a laptop.
# With no data.root it attacks built-in photos. --attack.method=alternating switches to the paper's attack.
data:
  limit: 8
sensor:
  size: 224
isps:
  libraw: {type: libraw}
  opencv: {type: opencv}
  bilateral: {type: bilateral}
  demosaic: {type: demosaic}
classifier:
  model: resnet50.tv_in1k
proxy:
  kind: global
attack:
  method: anchored
  camera_specific: true
  epsilon: 2000/65535
