# Table 2: ResNet-50's prediction on your own photos, by object, distance, angle and zoom.
# Needs --data.root, with a CSV of image, object, distance, angle and zoom, or with zoom in the photos' EXIF data.
extends: zoom.yaml
needs_data: true
zoom:
  mode: series
