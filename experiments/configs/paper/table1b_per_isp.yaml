# Table 1b with a classifier fine-tuned for each ISP, where the paper has one for all. Needs --data.root.
extends: table1b.yaml
classifier:
  finetune: per_isp
