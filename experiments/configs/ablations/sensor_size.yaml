# The sensor's side. The classifier sees 224 pixels, so a larger sensor's detail is averaged away.
extends: update.yaml
variants:
  "224": {sensor.size: 224}
  "448": {sensor.size: 448}
  "672": {sensor.size: 672}
