#!/usr/bin/env bash
# Installs Sockeye and Eole into an environment of their own, WORK/peers.
# Usage: benchmarks/install_peers.sh WORK
set -euo pipefail
peers=${1:?usage: $0 WORK}/peers

# The latest versions that both run on: Eole's pyonmttok has no build for a later Python, Eole bounds
# torch, and both use TorchScript.
python=$("$(dirname "${BASH_SOURCE[0]}")/../recipes/find_python.sh" 3.12)
"$python" -m venv --clear "$peers"
"$peers/bin/python" -m pip install --quiet "torch<2.15" aiohttp configargparse fastapi huggingface_hub numpy \
  pillow pyahocorasick pydantic pyonmttok pyyaml rapidfuzz requests rich sacrebleu safetensors sentencepiece six \
  tokenizers torch-optimi tqdm uvicorn
# Sockeye's own pins would bring torch 1.13, and Eole's bring much that training does not use.
"$peers/bin/python" -m pip install --quiet --no-deps sockeye==3.1.34 eole==0.6.4
