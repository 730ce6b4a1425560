# Table 1a: the attack that ignores the other cameras (section 4.2, Eq. 3). Needs --data.root.
extends: table1b.yaml
published: table1a
attack:
  camera_specific: false
