#!/usr/bin/env bash
# Tagged back- and forward-translation: a baseline, the synthetic corpora, five seeds on all the
# data, and their ensemble. Run it again to resume. The settings below are environment variables.
# Usage: recipes/back_and_forward.sh DATA LANG[,LANG...] MONO.ja MONO.LANG... WORK [flags for fairseq-train]
# Example: recipes/back_and_forward.sh data en web.ja news.en loop
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
usage="usage: $0 DATA LANG[,LANG...] MONO.ja MONO.LANG... WORK [flags for fairseq-train]"
data=${1:?$usage} mono_ja=${3:?$usage}
IFS=, read -ra langs <<<"${2:?$usage}"
monos=("${@:4:${#langs[@]}}") # one for each LANG
work=${*:4+${#langs[@]}:1}
[[ $work == [!-]* ]] || { echo "$usage" >&2 && exit 2; }
shift $((4 + ${#langs[@]}))

read -ra preset < <(aggmtl preset "${PRESET:-tiny}")
read -ra seeds <<<"${SEEDS:-1 2 3 4 5}"
beam=${BEAM:-30}
split=${SPLIT:-test}
# The styles of the monolingual files. STYLE, the style to translate in, defaults to the split's.
mono_style_ja=${MONO_STYLE_JA:-}
mono_style_other=${MONO_STYLE_OTHER:-}
flags=(--user-dir fairseq_aggmtl --task agg_multitask --no-text-processing "${preset[@]}" "$@")
directions=$(list_directions "$data" "$split")

fairseq-train "$data" "${flags[@]}" --save-dir "$work/baseline"

# The synthetic corpora depend on this baseline, so they go into a copy of DATA.
copy_real_corpora() {
  cp -RL "$data" "$1"
  chmod -R u+w "$1"
  rm -rf "$1"/corpora/{synthetic-{??,???,ja-??,ja-???},.synthetic-*.work}
}
export -f copy_real_corpora
export data
augmented=$work/augmented-data
if [[ ! -d $augmented && -d $work/both-${seeds[0]} ]]; then
  augmented=$data # an earlier release started this WORK, and wrote them there
else # run.json identifies the training corpora, so a new test set in DATA invalidates nothing
  aggmtl step "$augmented" --input "$work/baseline/run.json" -- copy_real_corpora '{output}'
fi
for index in "${!langs[@]}"; do
  aggmtl augment "$work/baseline" --mono "$mono_ja" --lang ja --to "${langs[index]}" \
    --data "$augmented" --no-text-processing ${mono_style_ja:+--style "$mono_style_ja"}
  aggmtl augment "$work/baseline" --mono "${monos[index]}" --lang "${langs[index]}" \
    --data "$augmented" --no-text-processing ${mono_style_other:+--style "$mono_style_other"}
done

runs=()
for seed in "${seeds[@]}"; do
  runs+=("$work/both-$seed")
  fairseq-train "$augmented" "${flags[@]}" --synthetic both --seed "$seed" --save-dir "$work/both-$seed"
done

# Usage: translate_split SYSTEM RUN...
translate_split() {
  local system=$1 options=(--from "$source" --to "$target" --beam "$beam" --no-text-processing)
  shift
  # A run has only the styles of its training text, so the baseline lacks the monolingual text's.
  if [[ $style ]] && aggmtl translate "$1" "${options[@]}" --style "$style" </dev/null; then
    options+=(--style "$style")
  elif [[ ${STYLE:-} && $system != baseline ]]; then
    exit 1
  elif [[ $style ]]; then
    echo "$work/$system$suffix is in the default style of $1, not in $style" >&2
  fi
  aggmtl step "$work/$system$suffix" -- aggmtl translate "$@" "${options[@]}" --input "$corpus/$source.txt"
}

while read -r source target name; do
  corpus=$data/corpora/$name suffix=${name#"$split"}.$target # .ja, or with several languages -en.ja
  style=${STYLE:-$(read_corpus_field "$corpus" style)}
  translate_split baseline "$work/baseline"
  translate_split single "${runs[0]}"
  translate_split ensemble "${runs[@]}"
  echo "== $source-$target"
  aggmtl score --lang "$target" --ref "$corpus/$target.txt" "$work"/{baseline,single,ensemble}"$suffix"
done <<<"$directions"
