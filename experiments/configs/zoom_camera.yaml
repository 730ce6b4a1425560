# Zoom from 0.5× to 5.4× in front of a simulated sensor and an ISP. A whole photo is the 0.5× view, so the
# 1× view is its central half. Large photos serve best.
extends: zoom.yaml
data:
  limit: 8
isps:
  libraw: {type: libraw}
zoom:
  mode: camera
  scene: 0.5
  factors: {min: 0.5, max: 5.4, step: 0.1}
