# Figure 6: ResNet-50's prediction along the zoom axis, with the share of discontinuous errors and of
# misclassified images that a zoom corrects (tables/analysis.md). Needs --data.root.
extends: zoom.yaml
needs_data: true
data:
  limit: 1000
