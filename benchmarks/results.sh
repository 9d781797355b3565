#!/usr/bin/env bash
# The experiments of docs/results.md. Run it again to resume.
# Usage: benchmarks/results.sh CORPORA WORK TABLE [options of `aggmtl experiment`]
# TABLE is stem-tasks, ratio-sweep, both-methods, chinese or kftt.
set -euo pipefail
usage="usage: $0 CORPORA WORK TABLE [options]"
corpora=${1:?$usage} work=${2:?$usage} table=${3:?$usage}
shift 3
recipes=$(dirname "${BASH_SOURCE[0]}")/../recipes
text=$work/text

prepare() { # CORPUS LANG TRAIN [options]
  aggmtl prepare --lang "$2" --train "$3" --dev "$corpora/$1/dev" --test "$corpora/$1/test" \
    --out "$work/data/$1" "${@:4}"
}

# 20,000 random pairs, and the two sides of 60,000 others, shuffled apart.
small_english() {
  [[ -d $text ]] || python -m benchmarks.split_tatoeba "$corpora/tatoeba-en/train" "$text"
  prepare tatoeba-en en "$text/train"
  english=("$work/data/tatoeba-en" "$work/tatoeba-en")
}

case $table in
  stem-tasks) small_english && "$recipes/stem_tasks.sh" "${english[@]}" "$@" ;;
  ratio-sweep) small_english && "$recipes/ratio_sweep.sh" "${english[@]}" "$@" ;;
  both-methods)
    small_english
    "$recipes/both_methods.sh" "${english[@]}" --mono "ja=$text/mono.ja" --mono "en=$text/mono.en" --seeds 2 "$@"
    ;;
  chinese)
    prepare tatoeba-zh zh "$corpora/tatoeba-zh/train"
    "$recipes/stem_tasks.sh" "$work/data/tatoeba-zh" "$work/tatoeba-zh" --only stems "$@"
    ;;
  kftt)
    prepare kftt en "$corpora/kftt/train" --bpe-merges 16000
    "$recipes/stem_tasks.sh" "$work/data/kftt" "$work/kftt" --only stems --preset small --seeds 1 "$@"
    ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
