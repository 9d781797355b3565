#!/usr/bin/env bash
# Collects what benchmarks.gpu needs on a Python 3.12 machine that has no network, but has torch 2.11,
# torchaudio, numpy and scikit-learn.
# Usage: benchmarks/offline_wheels.sh WHEELS
# There:  python -m pip install --no-index --no-deps WHEELS/*.whl
set -euo pipefail
mkdir -p "${1:?usage: $0 WHEELS}"
wheels=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
pip=(python -m pip --quiet)
options=(--no-deps --constraint requirements.lock)

"${pip[@]}" download "${options[@]}" --dest "$wheels" --python-version 3.12 --only-binary :all: \
  bitarray click cloudpickle colorama fairseq-fixed hydra-core joblib mecab-python3 omegaconf \
  packaging portalocker pyyaml regex sacrebleu sacremoses subword-nmt tabulate tqdm lxml
"${pip[@]}" wheel "${options[@]}" --wheel-dir "$wheels" antlr4-python3-runtime ipadic .

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for wheel in "$wheels"/fairseq_{fixed,aggmtl}-*.whl; do
  python -m wheel unpack --dest "$work" "$wheel" >/dev/null
  rm "$wheel"
done
# fairseq's wheel is mostly examples, and extensions that translation does not load.
rm -rf "$work"/fairseq_fixed-*/{fairseq/{examples,lib{base,nat}*.so},alignment_train_*.so}
# The benchmark is the one part that is also run on Python 3.12.
sed -i 's/^Requires-Python:.*/Requires-Python: >=3.12/' "$work"/fairseq_aggmtl-*/*.dist-info/METADATA
for unpacked in "$work"/*; do python -m wheel pack --dest-dir "$wheels" "$unpacked" >/dev/null; done
du -sh "$wheels"
