#!/usr/bin/env bash
# The two methods together: tagged back- and forward-translation, then the stem tasks on top.
# Usage: recipes/both_methods.sh DATA WORK --mono ja=FILE --mono en=FILE [options of `aggmtl experiment`]
# Example: recipes/both_methods.sh data work --mono ja=web.ja --mono en=web.en
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"

export AGGMTL_EXPERIMENT_NAME=both-methods
exec aggmtl experiment --no-text-processing --ensemble \
  --system "baseline: --aux-tasks none" \
  --system "back: --aux-tasks none --synthetic back" \
  --system "forward: --aux-tasks none --synthetic forward" \
  --system "both: --aux-tasks none --synthetic both" \
  --system "both+stems: --aux-tasks st-jj,st-fj --synthetic both" \
  "$@"
