#!/usr/bin/env bash
# The second paper's five rows, on all the real pairs and on SMALLER of them.
# Usage: recipes/tagged_synthetic.sh SMALLER DATA WORK --mono ja=FILE --mono en=FILE [options of `aggmtl experiment`]
# Example: recipes/tagged_synthetic.sh 20000 data work --mono ja=web.ja --mono en=web.en
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
[[ ${1:-} =~ ^[0-9]+$ ]] || { print_help >&2 && exit 2; }
smaller=$1
shift

export AGGMTL_EXPERIMENT_NAME=tagged-synthetic AGGMTL_EXPERIMENT_SEEDS=5 AGGMTL_EXPERIMENT_BEAM=30
experiment=(
  aggmtl experiment --no-text-processing --ensemble
  --system "no-tags: --aux-tasks none --no-style-tag"
  --system "style-tags: --aux-tasks none"
  --system "back: --aux-tasks none --synthetic back"
  --system "forward: --aux-tasks none --synthetic forward"
  --system "both: --aux-tasks none --synthetic both"
)
status=0
"${experiment[@]}" --pairs "$smaller" "$@" || status=$?
((status < 128)) || exit $status # interrupted
"${experiment[@]}" "$@"
exit $status
