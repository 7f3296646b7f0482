#!/usr/bin/env bash
# One shard of a pressgauge run for each task of a Slurm array. For eight shards:
#
#   sbatch --array=0-7 slurm.sh 8 runs/big study.toml --endpoint http://gpu1:8000 --lanes 8
#   pressgauge merge runs/big/shard-* --out runs/big/whole
#
# What follows the folder goes to `pressgauge eval`. A task that failed resumes when you submit it again, such as with
# --array=3. Where the nodes have no network, first run one case with the same PRESSGAUGE_CACHE, to fill it.
#SBATCH --job-name=pressgauge
#SBATCH --output=pressgauge-%A-%a.log
#SBATCH --open-mode=append
#SBATCH --requeue
set -euo pipefail

shards=${1:?give the number of shards}
folder=${2:?give the folder for the shards}
shard=${SLURM_ARRAY_TASK_ID:?submit this with sbatch --array}
shift 2

exec "${PRESSGAUGE:-pressgauge}" eval "$@" --shard "$shard/$shards" --out "$folder/shard-$shard"
