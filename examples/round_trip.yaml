# Two ISPs that only a lab can run. examples/play_lab.py plays that lab.
extends: targeted_isp.yaml
isps:
  libraw: {type: round_trip}
  opencv: {type: round_trip}
attack:
  method: few_looks
