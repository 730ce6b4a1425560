# Plan a physical attack from one wide shot per subject: which setting to try on the real lens.
# zoom.scene is the zoom at which the shots were taken, unless a CSV in data.root gives it.
extends: zoom.yaml
zoom:
  mode: plan
  scene: 0.5
  factors: {min: 0.5, max: 5.4, step: 0.1}
