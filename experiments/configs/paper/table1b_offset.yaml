# Table 1b by our offset attack. Like the paper's, it never queries an ISP while it attacks. Needs --data.root.
extends: table1b.yaml
proxy:
  coarse_weight: 2
  local: {loss: change, start: zero, step_size: 100/65535}
attack:
  method: offset
  step_size: null
  steps: null
  start: null
