# A control: two identical lenses differ only by noise, so no attack should tell them apart.
extends: targeted_optics.yaml
lenses:
  first: {type: double_gauss}
  second: {type: double_gauss}
attack:
  victims: first
