# Alternating (Eq. 7) against joint (Eq. 6) updates. Both ISPs are known exactly, so no proxy errs.
extends: ../targeted_isp.yaml
isps:
  bilateral: {type: bilateral}
  demosaic: {type: demosaic}
attack:
  method: alternating
variants:
  alternating: {attack.method: alternating}
  joint: {attack.method: joint}
