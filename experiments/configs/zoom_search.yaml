# Our search over every whole N in the paper's range. It sees only the confidence too, and needs fewer queries.
extends: zoom.yaml
attack:
  method: zoom_search
