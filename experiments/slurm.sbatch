#!/usr/bin/env bash
# sbatch experiments/slurm.sbatch --config paper/table1b.yaml --data.root=PHOTOS --cache_dir=SHARED_FOLDER
# The run folder and cache_dir must lie on a file system that all nodes share and that supports flock.
# A requeued or resubmitted job resumes from the run folder, also on another number of nodes.
#SBATCH --job-name=camprobe
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export OMP_NUM_THREADS="${SLURM_CPUS_PER_TASK:-1}"
exec srun --kill-on-bad-exit=1 camprobe "$@" \
  --trainer.num_nodes="$SLURM_JOB_NUM_NODES" --trainer.devices="$SLURM_NTASKS_PER_NODE"
