# Figure 5: examples for the paper's three pictured victims, through every ISP. Needs --data.root.
extends: table1b.yaml
published: null
attack:
  victims: [libraw, opencv, bilateral]
