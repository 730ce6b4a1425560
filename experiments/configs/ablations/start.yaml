# Algorithm 2's uniform random start against a start at the clean frame.
extends: update.yaml
variants:
  uniform: {attack.start: uniform}
  zero: {attack.start: zero}
