# Table 1a by our offset attack. Needs --data.root.
extends: table1b_offset.yaml
published: table1a
attack:
  camera_specific: false
