#!/usr/bin/env bash
# The baseline for `aggmtl prepare`: the field's own commands, each with its parallel option.
# It needs the mecab command (Debian's package of that name).
# Usage: usual_chain.sh RAW OUT MECAB_DICTIONARY MERGES CORES
set -euo pipefail
raw=$1 dictionary=$3 merges=$4 cores=$5
cd "$2"

mecab=(mecab -r /dev/null -d "$dictionary" -b 65536)
# shellcheck disable=SC2016 # the dollars are awk's
stem_rule='/^EOS$/ { print line; line = ""; next }
  ($2 == "名詞" && $3 !~ /^(動詞非自立的|接尾|非自立|特殊)$/) || ($2 ~ /^(動詞|形容詞)$/ && $3 == "自立") ||
  $2 ~ /^(連体詞|副詞|接続詞|感動詞|フィラー)$/ { line = line (line == "" ? "" : " ") ($4 == "" ? $1 : $4) }'

for split in train dev test; do
  # MeCab has no parallel option, so its two passes run side by side.
  "${mecab[@]}" -Owakati <"$raw/$split.ja" >"$split.tok.ja" &
  "${mecab[@]}" -F '%m\t%f[0]\t%f[1]\t%f[6]\n' <"$raw/$split.ja" | awk -F '\t' "$stem_rule" >"$split.tok.stem"
  wait $!
  sacremoses -q -l en -j "$cores" tokenize <"$raw/$split.en" >"$split.cased.en"
done
sacremoses -q -j "$cores" train-truecase -m truecaser <train.cased.en >/dev/null
for split in train dev test; do
  # truecase's own -j sends the model with every batch, and is many times slower than no -j at all.
  split --number "l/$cores" "$split.cased.en" "$split.part."
  printf '%s\n' "$split".part.* | xargs -P "$cores" -I {} sh -c 'sacremoses -q truecase -m truecaser <{} >{}.out'
  cat "$split".part.*.out >"$split.tok.en"
done

cat train.tok.* >joint
subword-nmt learn-bpe --symbols "$merges" --num-workers "$cores" --input joint --output codes 2>/dev/null
for split in train dev test; do
  for stream in ja en stem; do
    subword-nmt apply-bpe --codes codes --num-workers "$cores" --input "$split.tok.$stream" --output "$split.$stream"
  done
done

splits=(--trainpref train --validpref dev --testpref test --destdir data --workers "$cores")
fairseq-preprocess -s ja -t en --joined-dictionary "${splits[@]}"
fairseq-preprocess -s stem --only-source --srcdict data/dict.ja.txt "${splits[@]}"
