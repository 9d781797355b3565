# shellcheck shell=bash
# Functions that the recipes share.

# Prints the comment at the top of the running script.
print_help() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0"
}

# Prints the help and exits if -h or --help precedes any `--`.
# Usage: handle_help_option ARGUMENT...
handle_help_option() {
  local argument
  for argument; do
    case $argument in
      --) return ;;
      -h | --help) print_help && exit 0 ;;
    esac
  done
}

# Usage: read_corpus_field CORPUS_DIRECTORY KEY
read_corpus_field() {
  sed -n "s/^  \"$2\": \"\(.*\)\",\{0,1\}\$/\1/p" "$1/corpus.json"
}

# Prints "SOURCE TARGET CORPUS" for each direction of a dev or test split.
# CORPUS is the split's name, or with several languages that of one part, such as dev-en.
# Usage: list_directions DATA SPLIT
list_directions() {
  local directory text lang name count=0
  for directory in "$1"/corpora/*; do
    name=${directory##*/}
    [[ $name == "$2" || $(read_corpus_field "$directory" split) == "$2" ]] || continue
    for text in "$directory"/*.txt; do
      lang=$(basename "$text" .txt)
      [[ -f $text && $lang != ja ]] || continue
      printf '%s\n' "ja $lang $name" "$lang ja $name"
      count=$((count + 1))
    done
  done
  ((count)) || { echo "$1 has no dev or test corpus named $2" >&2 && return 1; }
}
