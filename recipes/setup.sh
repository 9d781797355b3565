#!/usr/bin/env bash
# Creates .venv from requirements.lock, unless it is up to date.
#
# Usage: recipes/setup.sh [--cpu]
# Example: recipes/setup.sh --cpu
#
# --cpu installs PyTorch's CPU build, without 5 GB of CUDA libraries; later calls keep that choice.
# PYTHON names the interpreter. Without one of the right version, uv downloads it.
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cpu_index=https://download.pytorch.org/whl/cpu
version=$(<.python-version)
stamp=.venv/installed cpu_marker=.venv/cpu-only

cpu_only=false
case $* in
  "") if [[ -f $cpu_marker ]]; then cpu_only=true; fi ;;
  --cpu) cpu_only=true ;;
  *) echo "setup: unknown arguments $*; see --help" >&2 && exit 2 ;;
esac

is_current_python() { [[ $(.venv/bin/python --version 2>/dev/null) == "Python $version."* ]]; }

expected_stamp=$(echo "$PWD $cpu_only" | cat - requirements.lock pyproject.toml .python-version | sha256sum)
[[ -f $stamp && $(<"$stamp") == "$expected_stamp" ]] && is_current_python && exit 0

if ! is_current_python || [[ ! -x .venv/bin/pip ]] || { $cpu_only && [[ ! -f $cpu_marker ]]; }; then
  python=$(recipes/find_python.sh "$version")
  if [[ -d .venv ]]; then echo "setup: replacing .venv, which has another Python or torch build" >&2; fi
  "$python" -m venv --clear .venv
fi
install_packages() { .venv/bin/python -m pip install --quiet --constraint requirements.lock "$@"; }

echo "setup: installing torch into .venv" >&2
if $cpu_only; then
  touch $cpu_marker
  install_packages --no-deps --index-url $cpu_index torch torchaudio
fi
install_packages pip setuptools wheel cython numpy torch
echo "setup: installing the rest; fairseq is compiled, once, in about 2 minutes" >&2
# Without isolation, fairseq builds against this torch and does not fetch a second one.
install_packages --no-build-isolation --requirement requirements.lock
install_packages --no-build-isolation --no-deps --editable .
# fairseq looks for --user-dir fairseq_aggmtl beside itself, where a wheel would have put it.
site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
ln -sfn "$PWD/fairseq_aggmtl" "$site/fairseq_aggmtl"
echo "$expected_stamp" >"$stamp"
