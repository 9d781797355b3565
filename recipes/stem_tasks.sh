#!/usr/bin/env bash
# The first paper's five systems: does learning to stem help on this corpus?
# Usage: recipes/stem_tasks.sh DATA WORK [options of `aggmtl experiment`]
# Example: recipes/stem_tasks.sh data work --only stems --seeds 2
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"

export AGGMTL_EXPERIMENT_NAME=stem-tasks
exec aggmtl experiment --no-text-processing \
  --system "baseline: --aux-tasks none" \
  --system "st-jj: --aux-tasks st-jj --aux-ratio 0.5" \
  --system "st-fj: --aux-tasks st-fj --aux-ratio 0.5" \
  --system "stems: --aux-tasks st-jj,st-fj --aux-ratio 0.5" \
  --system "im: --aux-tasks im --aux-ratio 0.05" \
  "$@"
