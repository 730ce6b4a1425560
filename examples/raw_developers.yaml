# Three RAW developers as three cameras. Needs rawtherapee-cli and darktable-cli on the PATH.
extends: targeted_isp.yaml
isps:
  libraw: {type: libraw}
  rawtherapee: {type: rawtherapee}
  darktable: {type: darktable}
