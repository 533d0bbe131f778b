#!/usr/bin/env bash
# One task of the array encodes one shard: sbatch --array=0-63 encode.sbatch 64 CORPUS FOLDER
# The number of shards is an argument, so that some can be submitted again, as with --array=3,17.
#SBATCH --job-name=tessera-encode
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
shards=$1 corpus=$2 folder=$3

mkdir -p "$folder/parts"
exec "${TESSERA:-tessera}" encode "$corpus" --eos --resume \
  --shard "$SLURM_ARRAY_TASK_ID/$shards" -o "$folder/parts/{shard}.bin"
