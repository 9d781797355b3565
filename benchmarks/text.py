"""How much text comes back from its ids, and how far the two MeCab dictionaries agree on stems."""

import functools
from collections import Counter

from benchmarks.bench import Bench, print_table
from fairseq_aggmtl import stem
from fairseq_aggmtl.languages.tokens import normalize_line
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.data import read_data_directory


def measure_round_trip(bench: Bench, corpus: str) -> dict[str, list[int]]:
    """For each language, the lines of train that differ after encoding and decoding, and all."""
    data = read_data_directory(bench.prepare_data(corpus))
    log = read_lines(data.path / "corpora/train/dropped.tsv")
    dropped = {int(row.split("\t")[0]) for row in log}
    source, train = (
        CorpusReader(bench.corpora / corpus / "train", ("ja", data.tokenizer.languages[0])),
        data.get_corpus("train"),
    )
    wrong: Counter[str] = Counter()
    for line, row in enumerate(row for row in source.read_rows() if row.line not in dropped):
        for lang, text in zip(source.langs, row.texts, strict=True):
            pre_tokenizer = data.tokenizer.pre_tokenizer
            normalized = normalize_line(pre_tokenizer.normalize(text, lang))
            expected = pre_tokenizer.restore_width(normalized, lang)
            ids = train.get_stream(lang).get_sentence(line)
            wrong[lang] += data.tokenizer.decode(ids, lang) != expected
    return {lang: [count, train.record.lines] for lang, count in wrong.items()}


def measure_stem_agreement(bench: Bench, dictionary: str) -> list[float]:
    """The stems in common as a share of IPAdic's and of the other's, and the identical lines."""
    lines = list(read_lines(bench.corpora / "kftt/dev.ja.xz"))
    pairs = [(stem(line), stem(line, ja_dict=dictionary)) for line in lines]
    common = sum((Counter(ours) & Counter(theirs)).total() for ours, theirs in pairs)
    shares = [common / sum(map(len, side)) for side in zip(*pairs, strict=True)]
    return [*shares, sum(ours == theirs for ours, theirs in pairs) / len(pairs)]


def main(bench: Bench) -> None:
    rows = [
        [corpus, lang, f"{wrong:,} of {lines:,}"]
        for corpus in ("kftt", "tatoeba-zh")
        for lang, (wrong, lines) in bench.measure_once(
            f"round trip {corpus}", functools.partial(measure_round_trip, bench, corpus)
        ).items()
    ]
    print_table("Lines that do not come back exactly", ["corpus", "language", "lines"], rows)
    shares = bench.measure_once(
        "unidic", functools.partial(measure_stem_agreement, bench, "unidic-lite")
    )
    header = ["of IPAdic's stems", "of unidic-lite's", "identical lines"]
    print_table("Stems in common on KFTT dev", header, [[f"{share:.1%}" for share in shares]])
