#!/usr/bin/env bash
# The Kyoto Free Translation Task (NICT and Graham Neubig, CC BY-SA 3.0), from its unpacked archive.
# Usage: preprocess/kftt.sh kftt-data-1.0 DATA [flags for aggmtl prepare]
# Example: preprocess/kftt.sh kftt-data-1.0 data
set -euo pipefail
# shellcheck source=preprocess/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 ARCHIVE_DIRECTORY DATA [flags for aggmtl prepare]"
text=${1:?$usage}/data/orig/kyoto data=${2:?$usage}
shift 2

prepare_official --lang en --train "$text-train" --dev "$text-dev" --test "$text-test" \
  --out "$data" "$@"
