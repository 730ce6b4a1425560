# wandb sweep experiments/sweeps/bayes.yaml, then wandb agent SWEEP_ID, with camprobe on the PATH.
program: camprobe
command: ["${program}", --config, targeted_isp.yaml, "${args}"]
method: bayes
run_cap: 20
metric: {name: targeted_success_rate, goal: maximize}
parameters:
  attack.epsilon:
    distribution: log_uniform_values
    min: 0.001
    max: 0.03
  attack.step_size:
    distribution: log_uniform_values
    min: 0.0002
    max: 0.008
