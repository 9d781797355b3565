"""python -m benchmarks.split_tatoeba PREFIX OUT: a small parallel corpus, and monolingual text."""

import random
import sys
from pathlib import Path

from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.utils.atomic import write_directory_atomically, write_text

PAIRS, MONOLINGUAL = 20_000, 60_000
LANGS = ("ja", "en")

prefix, out = map(Path, sys.argv[1:])
rng = random.Random(1)
pairs = rng.sample(
    [row.texts for row in CorpusReader(prefix, LANGS).read_rows()], PAIRS + MONOLINGUAL
)
with write_directory_atomically(out) as directory:
    for side, lang in enumerate(LANGS):
        lines = [f"{pair[side]}\n" for pair in pairs]
        write_text(directory / f"train.{lang}", "".join(lines[:PAIRS]))
        write_text(directory / f"mono.{lang}", "".join(rng.sample(lines[PAIRS:], MONOLINGUAL)))
