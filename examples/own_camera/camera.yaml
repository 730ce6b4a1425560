data:
  root: dumps  # a folder for each class
  raw:
    width: 128
    height: 96
    cfa: RGGB
    bit_depth: 10
    packing: mipi10
    black_level: 64
    white_balance: [2.0, 1.0, 1.6]
isps:
  vendor:
    type: command
    argv: [python, ./vendor_isp.py, "{input}", "{output}"]
    input: original  # the dump's own layout, not a DNG
    workers: 2
classifier:
  factory: model.py:build
  checkpoint: weights.pt
  class_names: [plain, ribbed, striped]
  input_size: 64
  mean: 0.5
  std: 0.25
proxy:
  kind: none  # the anchored attack manages without a trained proxy
