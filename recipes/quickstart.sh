#!/usr/bin/env bash
# From nothing to a translator: install, prepare, train with both stem tasks, and score.
#
# Usage: recipes/quickstart.sh [CORPUS] [--lang CODE[,CODE...]] [--work DIR] [-- flags for fairseq-train]
# Example: recipes/quickstart.sh my/corpus --lang de --work work/german
#
# CORPUS is a directory with train, dev and test files (train.ja, train.en, ...; maybe compressed), the
# PREFIX of such files, or a table. Without it, Tatoeba is fetched. Run it again to resume.
set -euo pipefail

beam=10

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=recipes/common.sh
source "$repository/recipes/common.sh"
handle_help_option "$@"
corpus="" lang="" work=""
while (($#)); do
  case $1 in
    --lang) lang=${2:?--lang takes a language code, or several with commas} && shift 2 ;;
    --work) work=${2:?--work takes a directory} && shift 2 ;;
    --) shift && break ;;
    -*) print_help >&2 && exit 2 ;;
    *) corpus=$(realpath -ms "$1") && shift ;;
  esac
done

# Without --lang: English or else Chinese if the corpus has it, and otherwise all its languages.
detect_languages() {
  local codes
  codes=$(compgen -G "$corpus.*" || true; compgen -G "$corpus/train.*" || true)
  codes=$(sed -nE 's/\.(xz|gz|bz2)$//; /\.ja$/d; s/.*\.([a-z]{2})$/\1/p' <<<"$codes" | sort -u)
  grep -xm 1 -e en -e zh <<<"$codes" || paste -sd , <<<"${codes:-en}"
}
if [[ -n $corpus ]]; then
  lang=${lang:-$(detect_languages)} work=${work:-work/$(basename "$corpus")}
elif [[ ${lang:=en} == en ]]; then
  work=${work:-work/tatoeba}
else
  work=${work:-work/tatoeba-$lang}
fi
data=$work/data run=$work/run

if [[ -z ${AGGMTL_INSTALLED:-} ]]; then # set it to use the environment that is already active
  "$repository/recipes/setup.sh"
  PATH=$repository/.venv/bin:$PATH
fi
SECONDS=0

prepare_corpus() {
  local corpus=$1 lang=$2 data=$3 split splits=(--train "$1")
  [[ ! -d $corpus ]] || splits=(--train "$corpus/train")
  for split in dev test; do
    if compgen -G "$corpus/$split.ja*" >/dev/null; then splits+=("--$split" "$corpus/$split"); fi
  done
  aggmtl prepare --lang "$lang" "${splits[@]}" --out "$data"
}
export -f prepare_corpus

echo "== Preparing $data"
if [[ -d $data ]] && grep -qsxF "${corpus:-Tatoeba} ($lang)" "$work/corpus" &&
  ! [[ -n $corpus && (-e $corpus || -n $(compgen -G "$corpus.*")) ]]; then
  echo "$data is already made" >&2 # by an earlier release, and its source is not here to compare
elif [[ -n $corpus ]]; then
  aggmtl step --in-place "$data" -- prepare_corpus "$corpus" "$lang" "$data"
else
  aggmtl step --in-place "$data" -- "$repository/preprocess/tatoeba.sh" "$data" --lang "$lang"
fi

echo "== Training $run"
read -ra preset < <(aggmtl preset tiny)
fairseq-train "$data" --user-dir fairseq_aggmtl --task agg_multitask "${preset[@]}" \
  --save-dir "$run" "$@"

directions=$(list_directions "$data" dev)
while read -r source target name; do
  dev=$data/corpora/$name output=$work/$name.$target
  aggmtl step "$output" -- \
    aggmtl translate "$run" --from "$source" --to "$target" --beam $beam --input "$dev/$source.txt"
  echo "== $source-$target on dev"
  paste -d '\n' <(head -n 3 "$dev/$source.txt") <(sed -n '1,3s/^/  -> /p' "$output")
  aggmtl score --lang "$target" --ref "$dev/$target.txt" "$output"
done <<<"$directions"
echo "== Done in $((SECONDS / 60)) min $((SECONDS % 60)) s"
[[ ${AGGMTL_INSTALLED:-} ]] ||
  printf 'To use the commands in your shell: source %q\n' "$repository/.venv/bin/activate"
