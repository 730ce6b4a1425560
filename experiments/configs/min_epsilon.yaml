# The smallest budget at which each camera is fooled and the others are spared, with the guard against poor gradients.
# Ranking four cameras takes 8 photos or more: add --data.root and --data.limit.
# --attack.camera_specific=false ignores the other cameras, and --attack.goal=misclassify accepts any wrong class.
extends: targeted_isp.yaml
data:
  limit: 2
attack:
  epsilon: 2000/65535  # the top of the search
  steps: 10  # at each budget
min_epsilon:
  guard: true
