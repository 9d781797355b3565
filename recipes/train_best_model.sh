#!/usr/bin/env bash
# Trains the best model that a corpus and a time limit allow, and leaves it in WORK/model.
#
# Usage: recipes/train_best_model.sh CORPUS --work WORK [--mono FILE]... [--time-limit-minutes N]
#            [--lang CODE[,CODE...]] [--columns JA,OTHER] [--encoding NAME] [-- flags for fairseq-train]
# Example: recipes/train_best_model.sh my/corpus --work work/best --mono web.ja --mono web.en
#
# CORPUS is a directory with train, dev and test files, the PREFIX of PREFIX.ja and PREFIX.en, or a table.
# Each FILE is monolingual text. The limit is 60 minutes, or 120 with --mono. Run it again to resume.
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=recipes/common.sh
source "$repository/recipes/common.sh"
handle_help_option "$@"
inputs=() corpus_flags=() plan_flags=() encoding=() work=""
while (($#)); do
  case $1 in
    --work) work=${2:?--work takes a directory} && shift 2 ;;
    --mono | --time-limit-minutes) plan_flags+=("$1" "${2:?$1 takes a value}") && shift 2 ;;
    --lang | --columns) corpus_flags+=("$1" "${2:?$1 takes a value}") && shift 2 ;;
    --encoding) encoding=("$1" "${2:?--encoding takes a name}") && shift 2 ;;
    --) shift && break ;;
    -*) print_help >&2 && exit 2 ;;
    *) inputs+=("$1") && shift ;;
  esac
done
[[ ${#inputs[@]} == 1 && -n $work ]] || { print_help >&2 && exit 2; }
data=$work/data
command -v aggmtl >/dev/null || PATH=$repository/.venv/bin:$PATH
SECONDS=0

echo "== Preparing $data"
aggmtl step --in-place "$data" -- \
  aggmtl prepare --train "${inputs[0]}" "${corpus_flags[@]}" "${encoding[@]}" --out "$data"
echo "== Planning"
plan=$(aggmtl plan "$data" --out "$work/plan" "${plan_flags[@]}" "${encoding[@]}" --elapsed-seconds $SECONDS -- "$@")
mapfile -t stages <<<"$plan"

# The step must not take the run as its input, since the command adds a file to it.
tune_search() { aggmtl tune-search "$run" "$@"; }
export -f tune_search
export run="" # the latest one, which translates the monolingual text and is the start of the next
for index in "${!stages[@]}"; do
  read -r command name minutes words <<<"${stages[index]}"
  read -ra flags <<<"$words"
  echo "== Stage $((index + 1)) of ${#stages[@]}: $command $name (about $minutes min left)"
  case $command in
    train)
      fairseq-train "$data" --user-dir fairseq_aggmtl --task agg_multitask "${flags[@]}" \
        ${run:+--finetune-from-model "$run/checkpoint_last.pt"} --save-dir "$work/$name" "$@"
      run=$work/$name
      ;;
    augment) aggmtl augment "$run" --mono "$work/plan/$name.txt" --name "$name" "${flags[@]}" --data "$data" ;;
    tune-search) aggmtl step "$work/dev-bleu.tsv" --input "$run/history.json" -- tune_search "${flags[@]}" ;;
  esac
done

echo "== Done in $((SECONDS / 60)) min $((SECONDS % 60)) s. Dev BLEU before and after tuning the search:"
cat "$work/dev-bleu.tsv"
printf 'To translate: aggmtl translate %q --to ja --input FILE\n' "$run"
