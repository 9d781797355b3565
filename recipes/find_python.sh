#!/usr/bin/env bash
# Prints the path of a Python interpreter: PYTHON, one on the PATH, or one that uv downloads.
# Usage: recipes/find_python.sh MAJOR.MINOR
# Example: recipes/find_python.sh 3.14
set -euo pipefail
# shellcheck source=recipes/common.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/common.sh"
handle_help_option "$@"
version=${1:?usage: $0 MAJOR.MINOR}

for candidate in "${PYTHON:-}" "python$version" python3; do
  if [[ $("$candidate" --version 2>/dev/null) == "Python $version."* ]]; then
    command -v "$candidate" && exit
  fi
done

echo "Python $version is not on the PATH; getting it with uv" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" # beside .python-version, pyenv's python3 fails if it lacks that version
PATH=$PATH:$scratch/bin
{
  command -v uv >/dev/null || { python3 -m venv . && bin/python -m pip install --quiet uv >&2; }
} && {
  uv python find --system "$version" 2>/dev/null ||
    { uv python install --no-bin "$version" >&2 && uv python find --system "$version"; }
} && exit
echo "cannot get Python $version; install it, and set PYTHON to its path" >&2
exit 1
