#!/usr/bin/env bash
# Installs the package as a user would, with no lock, and runs the main job outside the checkout.
# Usage: tests/setups.sh [serving]   (with `serving`, only the build without torch)
# It needs .venv, from recipes/setup.sh. The git URL installs the committed HEAD.
set -euo pipefail
repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export OMP_NUM_THREADS=1

"$repository/.venv/bin/python" -m venv environment
PYTHONPATH=$repository environment/bin/python -c \
  'import pathlib, tests.toy; tests.toy.write_corpus(pathlib.Path("corpus"))'
PATH=$work/environment/bin:$PATH

plugin=(--user-dir fairseq_aggmtl --task agg_multitask)
overrides=(--encoder-embed-dim 48 --decoder-embed-dim 48 --max-tokens 800 --lr 0.01 --max-update 100
  --save-interval 99 --validate-interval 99)

check_main_job() {
  AGGMTL_INSTALLED=1 "$repository/recipes/quickstart.sh" corpus --work "$1" -- "${overrides[@]}"
  aggmtl export "$1/run" --out "$1/export"
  aggmtl translate "$1/export" --to en --input corpus/test.ja >"$1/test.en"
  aggmtl score --lang en --ref corpus/test.en --json "$1/test.en" |
    python -c 'import json, sys; assert json.load(sys.stdin)[0]["bleu"] > 50'
}

check_uninstall() {
  pip uninstall --quiet --yes fairseq_aggmtl
  [[ -z $(find environment -name '*aggmtl*') ]] || { echo "uninstalling left files behind" >&2 && exit 1; }
}

check_serving() {
  local stored=$repository/tests/folders/5d423b0 size
  pip check
  python -c 'import importlib.util as u; assert not (u.find_spec("torch") or u.find_spec("fairseq"))'
  size=$(du -s --apparent-size --block-size MB --exclude pip environment | cut -d M -f 1)
  echo "$size MB without pip"
  ((size < 275))
  aggmtl --help >/dev/null
  aggmtl translate "$stored/export" --to en --input corpus/test.ja >test.en
  aggmtl score --lang en --ref corpus/test.en --json test.en test.en |
    python -c 'import json, sys; assert json.load(sys.stdin)[0]["bleu"] > 50'
  aggmtl translate "$stored/export" --to ja <corpus/test.en | aggmtl tokenize --lang ja | grep -c ' を '
  python -c 'import openpyxl; book = openpyxl.Workbook()
for row in ("ja", "en"), ("本", "novel"): book.active.append(row)
book.save("terms.xlsx")'
  aggmtl translate "$stored/export" --to en --glossary terms.xlsx <<<猫は本を買った。 | grep novel
  aggmtl stem <<<本を買った。 | grep -x '本 買う'
  if aggmtl translate "$stored/run" --to en </dev/null 2>error.txt; then exit 1; fi
  [[ $(wc -l <error.txt) == 1 && $(<error.txt) == *"pip install"* ]]
}

echo "== Serving, from a clone"
pip install --quiet "$repository/serving"
check_serving
check_uninstall

echo "== Serving, from a git URL"
pip install --quiet "git+file://$repository#subdirectory=serving"
check_serving
pip install --quiet "$repository/serving[chinese]"
aggmtl tokenize --lang zh-Hans <<<老師買了書。 | grep -x '老师 买 了 书 。'
[[ ${1:-} != serving ]] || { echo "== Passed" && exit; }

echo "== From a wheel, which replaces the serving build"
pip wheel --quiet --no-deps --wheel-dir wheels "$repository"
pip install --quiet "$(echo wheels/*.whl)[export]"
pip check
python -c 'import fairseq'
check_main_job wheel
fairseq-generate wheel/data "${plugin[@]}" --path wheel/run/checkpoint_last.pt -s ja -t en | grep 'BLEU ='
fairseq-preprocess -s ja -t en --trainpref corpus/train --destdir stock-data >/dev/null
read -ra preset < <(aggmtl preset tiny)
torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python fairseq-train wheel/data \
  "${plugin[@]}" "${preset[@]}" "${overrides[@]}" --max-update 4 --save-dir two-ranks >/dev/null
[[ -f two-ranks/checkpoint_last.pt ]]
check_uninstall

echo "== From a git URL"
pip install --quiet "git+file://$repository"
check_main_job git
check_uninstall
echo "== Passed"
