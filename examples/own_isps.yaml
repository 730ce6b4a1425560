# Two ISPs from a file of one's own, beside two built-in ones. The path is relative to this file.
extends: targeted_isp.yaml
isps:
  filmic: {type: python, function: "isps.py:filmic"}
  phone_jpeg: {type: python, function: "isps.py:phone_jpeg"}
  libraw: {type: libraw}
  demosaic: {type: demosaic}
attack:
  victims: [filmic, phone_jpeg]
