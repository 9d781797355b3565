#!/usr/bin/env bash
# The stem tasks inside an ordinary fairseq pipeline, without `aggmtl prepare`. Run it again to resume.
# Usage: recipes/plain_fairseq.sh CORPUS LANG WORK [flags for fairseq-train]
# Example: recipes/plain_fairseq.sh my/corpus en work --max-update 2000
# CORPUS is a directory with train, dev and test files: train.ja, train.en and so on.
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 CORPUS LANG WORK [flags for fairseq-train]"
corpus=${1:?$usage} lang=${2:?$usage} work=${3:?$usage}
shift 3
[[ $lang != *,* ]] || { echo "LANG takes one code, not $lang; for several, use aggmtl prepare" >&2 && exit 2; }

merges=${MERGES:-8000}
text=$work/text data=$work/data run=$work/run
plugin=(--user-dir fairseq_aggmtl --task agg_multitask --tokenizer aggmtl)

segment_corpus() {
  local corpus=$1 lang=$2 merges=$3 text=$4 split stream
  mkdir "$text"
  for split in train dev test; do
    aggmtl tokenize --lang ja <"$corpus/$split.ja" >"$text/$split.tok.ja"
    aggmtl tokenize --lang "$lang" <"$corpus/$split.$lang" >"$text/$split.tok.$lang"
    aggmtl stem <"$corpus/$split.ja" >"$text/$split.tok.stem"
  done
  cat "$text"/train.tok.* | subword-nmt learn-bpe --symbols "$merges" >"$text/bpe.codes"
  for split in train dev test; do
    for stream in ja "$lang" stem; do
      subword-nmt apply-bpe --codes "$text/bpe.codes" <"$text/$split.tok.$stream" >"$text/$split.$stream"
    done
  done
  # One dictionary for all three streams.
  cat "$text"/train.{ja,"$lang",stem} | subword-nmt get-vocab >"$text/dict.txt"
  for stream in ja "$lang"; do
    cp "$corpus/dev.$stream" "$text/valid.$stream.txt"
    cp "$corpus/test.$stream" "$text/test.$stream.txt"
  done
}

binarize_corpus() {
  local text=$1 lang=$2 data=$3
  local splits=(--trainpref "$text/train" --validpref "$text/dev" --testpref "$text/test")
  splits+=(--srcdict "$text/dict.txt" --destdir "$data")
  fairseq-preprocess -s ja -t "$lang" --joined-dictionary "${splits[@]}"
  fairseq-preprocess -s stem --only-source "${splits[@]}" # the stems are a third language
  # With these, the run translates raw text, and BLEU is against the raw references.
  cp "$text"/{bpe.codes,{valid,test}.{ja,"$lang"}.txt} "$data/"
}

generate_text() {
  fairseq-generate "$@" | grep '^D-' | sort -t - -k 2,2n | cut -f 3
}
export -f segment_corpus binarize_corpus generate_text

aggmtl step "$text" -- segment_corpus "$corpus" "$lang" "$merges" '{output}'
aggmtl step "$data" -- binarize_corpus "$text" "$lang" '{output}'

read -ra preset < <(aggmtl preset tiny)
fairseq-train "$data" "${plugin[@]}" "${preset[@]}" --aux-tasks st-jj,st-fj --aux-ratio 0.5 \
  --no-text-processing --save-dir "$run" "$@"

for direction in "ja $lang" "$lang ja"; do
  read -r source target <<<"$direction"
  aggmtl step "$work/test.$target" -- generate_text "$data" "${plugin[@]}" -s "$source" -t "$target" \
    --beam 5 --path "$run/checkpoint_best_$source-$target.pt"
  aggmtl score --lang "$target" --ref "$corpus/test.$target" "$work/test.$target"
done
