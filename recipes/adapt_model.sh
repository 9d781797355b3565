#!/usr/bin/env bash
# Adapts a model to a domain, and leaves the result in WORK/model. Run it again to resume.
#
# Usage: recipes/adapt_model.sh RUN DATA CORPUS --work WORK [--mono FILE]... [--style NAME] [--max-loss BLEU]
#            [--dev CORPUS] [--lang CODE] [--columns JA,OTHER] [--encoding NAME] [-- flags for fairseq-train]
#
# RUN was trained on DATA; neither is changed. CORPUS has the domain's pairs: a table, the PREFIX of
# PREFIX.ja and PREFIX.en, or a directory with train files. Each FILE is monolingual text of the domain.
#
# Example: recipes/adapt_model.sh run data manuals.xlsx --work work/manuals
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=recipes/common.sh
source "$repository/recipes/common.sh"
handle_help_option "$@"
inputs=() mono=() corpus_flags=() encoding=() max_loss=() work="" style=domain
while (($#)); do
  case $1 in
    --work) work=${2:?--work takes a directory} && shift 2 ;;
    --mono) mono+=("${2:?--mono takes a file}") && shift 2 ;;
    --style) style=${2:?--style takes a name} && shift 2 ;;
    --max-loss) max_loss=("$1" "${2:?--max-loss takes a number}") && shift 2 ;;
    --encoding) encoding=("$1" "${2:?--encoding takes a name}") && shift 2 ;;
    --dev | --lang | --columns) corpus_flags+=("$1" "${2:?$1 takes a value}") && shift 2 ;;
    --) shift && break ;;
    -*) print_help >&2 && exit 2 ;;
    *) inputs+=("$1") && shift ;;
  esac
done
[[ ${#inputs[@]} == 3 && -n $work ]] || { print_help >&2 && exit 2; }
run=${inputs[0]} data=${inputs[1]} corpus=${inputs[2]} training_flags=("$@")
command -v aggmtl >/dev/null || PATH=$repository/.venv/bin:$PATH
SECONDS=0

# Usage: fine_tune SAVE_DIRECTORY [flags for aggmtl adapt mix]
fine_tune() {
  local text flags
  echo "== Training $1"
  text=$(aggmtl adapt mix "$run" "$data" --work "$work" "${@:2}")
  mapfile -t flags <<<"$text"
  fairseq-train "$work/data" --user-dir fairseq_aggmtl --task agg_multitask "${flags[@]}" \
    --save-dir "$1" "${training_flags[@]}"
}

echo "== Preparing $work/data"
directions=()
for file in "${mono[@]}"; do
  directions+=("$(aggmtl adapt directions "$run" "$file" "${encoding[@]}")")
done
aggmtl adapt init "$run" "$data" "$corpus" --work "$work" --style "$style" "${mono[@]/#/--mono=}"
aggmtl prepare --add domain --train "$corpus" --hold-out auto --style "$style" --extend-vocabulary \
  "${corpus_flags[@]}" "${encoding[@]}" --out "$work/data"

if ((${#mono[@]})); then
  fine_tune "$work/back-translator" # it translates the domain better than RUN does
  for index in "${!mono[@]}"; do
    while read -r source target; do
      echo "== Back-translating ${mono[index]} into $target"
      aggmtl augment "$work/back-translator" --mono "${mono[index]}" --lang "$source" --to "$target" \
        --style "$style" --name "synthetic-$((index + 1))-$target" "${encoding[@]}" --data "$work/data" </dev/null
    done <<<"${directions[index]}"
  done
  fine_tune "$work/fine-tuned" --synthetic
else
  fine_tune "$work/fine-tuned"
fi

echo "== Blending $work/fine-tuned with $run"
aggmtl step "$work/model" -- \
  aggmtl adapt blend "$run" "$work/fine-tuned" --data "$work/data" "${max_loss[@]}" --out '{output}'

if [[ -f $run/search.json ]]; then # those settings were tuned for other weights
  echo "== Tuning the search"
  aggmtl step --in-place "$work/model/search.json" -- \
    aggmtl tune-search "$work/model" --data "$work/data" --split domain-dev
fi

echo "== Scoring"
aggmtl step "$work/scores.txt" -- aggmtl adapt compare "$run" "$work/model" --data "$work/data"
echo "== Done in $((SECONDS / 60)) min $((SECONDS % 60)) s. The adapted model is $work/model"
cat "$work/scores.txt"
