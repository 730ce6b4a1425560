# Figure 6: one example per lens, and each lens's MTF beside the perturbations' spectrum. Needs --data.root.
extends: table2.yaml
published: null
data:
  limit: 20
