#!/usr/bin/env bash
# The first paper's sweep of the auxiliary ratio. Each system's best ratio is chosen on dev.
# Usage: recipes/ratio_sweep.sh DATA WORK [options of `aggmtl experiment`]
# Example: recipes/ratio_sweep.sh data work --jobs 2
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"

read -ra ratios <<<"${RATIOS:-0.1 0.2 0.3 0.4 0.5}"

systems=(--system "baseline: --aux-tasks none")
for ratio in "${ratios[@]}"; do
  systems+=(
    --system "st-jj@$ratio: --aux-tasks st-jj --aux-ratio $ratio"
    --system "st-fj@$ratio: --aux-tasks st-fj --aux-ratio $ratio"
    --system "stems@$ratio: --aux-tasks st-jj,st-fj --aux-ratio $ratio"
  )
done
export AGGMTL_EXPERIMENT_NAME=ratio-sweep AGGMTL_EXPERIMENT_SEEDS=1
exec aggmtl experiment --no-text-processing "${systems[@]}" "$@"
