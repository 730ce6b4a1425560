# wandb sweep experiments/sweeps/grid.yaml, then wandb agent SWEEP_ID, with camprobe on the PATH.
# With no account: camprobe --config targeted_isp.yaml --sweep grid.yaml
program: camprobe
command: ["${program}", --config, targeted_isp.yaml, "${args}"]
method: grid
metric: {name: targeted_success_rate, goal: maximize}
parameters:
  attack.epsilon:
    values: [250/65535, 2000/65535]
  attack.step_size:
    values: [50/65535, 250/65535]
