# Figure 7: class activation maps along the zoom axis. It shows three fooled images, so a few suffice.
extends: zoom_figure6.yaml
data:
  limit: 20
