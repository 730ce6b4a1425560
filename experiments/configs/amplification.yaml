# How much each ISP magnifies a perturbation, and the same nominal budget spent on its pictures directly.
# paper/figure7.yaml does this for lenses and a robust classifier.
extends: untargeted_isp.yaml
amplification: true
attack:
  epsilon: 1/255
