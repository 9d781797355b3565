#!/usr/bin/env bash
# The commands that wrote this directory, kept as a record. Never run them here again.
# They ran in a checkout of 5d423b0, in the environment of its recipes/setup.sh: Python 3.12 and
# torch 2.13.0. The corpus is that commit's tests/toy.py.
set -euo pipefail
export OMP_NUM_THREADS=1

aggmtl prepare --lang en --train corpus/train --dev corpus/dev --test corpus/test --bpe-merges 100 --out data
aggmtl prepare --add extra --train corpus/extra --style plain --weight 2 --out data

# The run is killed after the save at update 125 of 250.
read -ra preset < <(aggmtl preset tiny)
training=(data --user-dir fairseq_aggmtl --task agg_multitask "${preset[@]}"
  --encoder-embed-dim 24 --decoder-embed-dim 24 --encoder-layers 1 --decoder-layers 1
  --max-tokens 800 --lr 0.02 --max-update 250 --save-interval-updates 125 --save-interval 999 --validate-interval 999)
fairseq-train "${training[@]}" --save-dir run >train.log &
until grep -qs 'Saved checkpoint.* @ 125 updates' train.log; do sleep 0.01; done
kill -KILL $!
wait || true
rm train.log run/checkpoint_*_125.pt run/checkpoint_best.pt run/checkpoint_best_en-ja.pt # copies of checkpoint_last.pt

aggmtl export run --out export

# The text has two chunks, and only the first is translated.
augmenting=(run/checkpoint_last.pt --mono corpus/mono.ja.xz --lang ja --beam 2)
aggmtl augment "${augmenting[@]}" --data data --num-shards 2 --shard-id 0

mkdir expected
for direction in ja-en en-ja; do
  source=${direction%-*} target=${direction#*-}
  for model in run export; do
    aggmtl translate $model --to "$target" --input "corpus/test.$source" --nbest 1 >"expected/$model.$target.tsv"
  done
  fairseq-generate data --user-dir fairseq_aggmtl --task agg_multitask --path run/checkpoint_last.pt \
    -s "$source" -t "$target" --score-reference | grep '^H-' | sort -V >"expected/reference.$target.tsv"
done

# The results of the two interrupted jobs when 5d423b0 completes them, on copies.
cp -r run completed-run
fairseq-train "${training[@]}" --save-dir completed-run >/dev/null
cp completed-run/history.json expected/
cp -r data completed-data
aggmtl augment "${augmenting[@]}" --data completed-data
cp completed-data/corpora/synthetic-ja/en.txt expected/synthetic.en
rm -r completed-run completed-data
