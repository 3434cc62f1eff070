#!/usr/bin/env bash
# Run one study as a SLURM array: each task writes one shard to a shared directory.
#
#   sbatch experiments/array.sbatch experiment=table1 output=/scratch/me/table1
#
# Submit it from the environment that has denseridge. To repeat tasks that were cancelled or timed
# out, submit the same command again, or pass their indices and the original number of shards:
#
#   SHARDS=8 sbatch --array=3,5 experiments/array.sbatch experiment=table1 output=/scratch/me/table1
#
#SBATCH --job-name=denseridge
#SBATCH --array=0-7
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
#SBATCH --requeue
set -euo pipefail

if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_COUNT != SLURM_ARRAY_TASK_MAX + 1)); then
  echo "This array is not 0-N. Set SHARDS to the study's number of shards." >&2
  exit 2
fi

exec denseridge run "$@" \
  "shard.index=$SLURM_ARRAY_TASK_ID" "shard.count=${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
