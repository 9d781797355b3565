#!/usr/bin/env bash
# ASPEC-JE, from its unpacked archive. PAIRS=all takes all three training files, instead of the
# first 100,000 pairs of train-1.
# Usage: preprocess/aspec_je.sh ASPEC/ASPEC-JE DATA [flags for aggmtl prepare]
# Example: preprocess/aspec_je.sh ASPEC/ASPEC-JE data
set -euo pipefail
# shellcheck source=preprocess/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 ARCHIVE_DIRECTORY DATA [flags for aggmtl prepare]"
archive=${1:?$usage} data=${2:?$usage}
shift 2
pairs=${PAIRS:-100000}

train=(--train "$archive/train/train-1.txt")
has_option --first "$@" || train+=(--first "$pairs")
if [[ $pairs == all ]]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  awk 1 "$archive"/train/train-{1,2,3}.txt >"$work/train.txt" # awk ends each file's last line
  train=(--train "$work/train.txt")
fi
# Only train has a score column, so the two sentences are counted from the end.
prepare_official --lang en "${train[@]}" --dev "$archive/dev/dev.txt" --test "$archive/test/test.txt" \
  --columns=-2,-1 --out "$data" "$@"
