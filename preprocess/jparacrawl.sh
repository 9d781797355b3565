#!/usr/bin/env bash
# JParaCrawl, English or Chinese, from its unpacked archive. It has no dev or test set, so they are
# held out unless you pass your own.
# Usage: preprocess/jparacrawl.sh en-ja|zh-ja DATA [flags for aggmtl prepare]
# Example: preprocess/jparacrawl.sh en-ja data --first 200000
set -euo pipefail
# shellcheck source=preprocess/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 ARCHIVE_DIRECTORY DATA [flags for aggmtl prepare]"
archive=${1:?$usage} data=${2:?$usage}
shift 2

shopt -s nullglob
tables=("$archive"/{,*/}{en,zh}-ja.*.txt)
((${#tables[@]} == 1)) ||
  { echo "$archive must hold one en-ja.*.txt or zh-ja.*.txt, but has ${#tables[@]}" >&2 && exit 1; }
name=$(basename "${tables[0]}")

# The columns before the last two differ by version.
prepare_official --lang "${name%%-*}" --train "${tables[0]}" --columns=-1,-2 --drop-duplicates \
  --out "$data" "$@"
