# A constant step against a decaying one. Section 3.2 lets the step depend on the iteration.
extends: update.yaml
variants:
  constant: {attack.alternating.schedule: constant}
  decaying: {attack.alternating.schedule: decaying}
