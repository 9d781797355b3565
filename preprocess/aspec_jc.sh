#!/usr/bin/env bash
# ASPEC-JC, from its unpacked archive. PAIRS=all takes all of train, instead of its first 100,000.
# Usage: preprocess/aspec_jc.sh ASPEC/ASPEC-JC DATA [flags for aggmtl prepare]
# Example: preprocess/aspec_jc.sh ASPEC/ASPEC-JC data
set -euo pipefail
# shellcheck source=preprocess/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 ARCHIVE_DIRECTORY DATA [flags for aggmtl prepare]"
archive=${1:?$usage} data=${2:?$usage}
shift 2
pairs=${PAIRS:-100000}

train=(--train "$archive/train/train.txt")
[[ $pairs == all ]] || has_option --first "$@" || train+=(--first "$pairs")
prepare_official --lang zh "${train[@]}" --dev "$archive/dev/dev.txt" --test "$archive/test/test.txt" \
  --columns 2,3 --out "$data" "$@"
