# Fool one camera with no regard for the others (section 4.2), and see how often they are fooled too.
extends: targeted_isp.yaml
attack:
  camera_specific: false
