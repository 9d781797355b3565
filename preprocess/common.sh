# shellcheck shell=bash
# Functions that the scripts for public corpora share.

# shellcheck source=recipes/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../recipes/common.sh"

# Usage: has_option NAME ARGUMENT...
has_option() {
  local argument
  for argument in "${@:2}"; do
    [[ $argument == "$1" || $argument == "$1"=* ]] && return 0
  done
  return 1
}

# Usage: get_option NAME ARGUMENT...
get_option() {
  local argument previous=
  for argument in "${@:2}"; do
    [[ $previous == "$1" ]] && echo "$argument" && return
    [[ $argument == "$1"=* ]] && echo "${argument#*=}" && return
    previous=$argument
  done
  return 0
}

# aggmtl prepare without dropping the pairs that the content filters or the overlap check find.
prepare_unfiltered() {
  has_option --drop-overlap "$@" || set -- --keep-overlap "$@"
  aggmtl prepare --no-content-filters "$@"
}

# aggmtl prepare without anything that would make results incomparable with published ones.
prepare_official() {
  prepare_unfiltered --no-text-processing "$@"
}
