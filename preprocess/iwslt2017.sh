#!/usr/bin/env bash
# IWSLT 2017 Japanese-English, from its unpacked archive, with dev2010 as dev and tst2010 as test.
# Usage: preprocess/iwslt2017.sh ja-en DATA [flags for aggmtl prepare]
# Example: preprocess/iwslt2017.sh ja-en data
set -euo pipefail
# shellcheck source=preprocess/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 ARCHIVE_DIRECTORY DATA [flags for aggmtl prepare]"
archive=${1:?$usage} data=${2:?$usage}
shift 2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tag_line='^[[:space:]]*</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator)[ >]'
# The files are not always well-formed XML, so they are read by line.
entities="s/&lt;/</g; s/&gt;/>/g; s/&quot;/\"/g; s/&apos;/'/g; s/&amp;/\\&/g"
segment='s/^[[:space:]]*<seg id="[0-9]+"> ?(.*[^ ])? *<\/seg>[[:space:]]*$/\1/p'

for lang in ja en; do
  grep -avE "$tag_line" "$archive/train.tags.ja-en.$lang" | sed "$entities" >"$work/train.$lang"
  for split in dev2010 tst2010; do
    sed -nE "$segment" "$archive/IWSLT17.TED.$split.ja-en.$lang.xml" | sed "$entities" >"$work/$split.$lang"
  done
done
prepare_official --lang en --train "$work/train" --dev "$work/dev2010" --test "$work/tst2010" \
  --out "$data" "$@"
