#!/usr/bin/env bash
# Joins the array's parts: sbatch --dependency=afterok:ARRAY merge.sbatch FOLDER
#SBATCH --job-name=tessera-merge
#SBATCH --requeue
set -euo pipefail
folder=$1

exec "${TESSERA:-tessera}" merge "$folder"/parts/*.manifest.json -o "$folder/train.bin" --json
