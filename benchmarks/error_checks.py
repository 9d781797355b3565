"""How often the checks of ``aggmtl score --source`` flag references, and find injected errors."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from benchmarks.bench import Bench, print_table
from fairseq_aggmtl import find_errors
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.text_processing.numbers import list_number_values

CORPORA = (("tatoeba-en", "en"), ("kftt", "en"), ("jec", "en"), ("jec", "zh"), ("tatoeba-zh", "zh"))
MAX_CASES = 200  # of each injected error, in each direction of each corpus
DIGITS = re.compile(r"(?<![\d,.A-Za-z])\d++(?![,.]\d)")

type Case = tuple[str, str, str]  # a source, a translation with an error, and the reference


def inject_errors(
    pairs: list[tuple[str, str]], source: Language, target: Language
) -> Iterator[tuple[str, str, Case]]:
    """The kind of each error, its description, and the case."""
    generator = random.Random(1)
    pairs = generator.sample(pairs, len(pairs))
    for (text, line), (next_text, next_line) in zip(pairs, pairs[1:], strict=False):
        edits = []
        values = list_number_values(text, source)
        if match := next((m for m in DIGITS.finditer(line) if int(m[0]) in values), None):
            before, after = line[: match.start()], line[match.end() :]
            changed = int(match[0]) + generator.randint(1, 7)
            edits.append(("number", "a number is changed", f"{before}{changed}{after}"))
            edits.append(("number", "a number is deleted", before + after))
        tokens = target.tokenize(line)
        end = generator.randint(1, len(tokens))
        repeated = [*tokens[:end], *tokens[max(end - 3, 0) : end] * 3, *tokens[end:]]
        edits.append(("loop", "up to three tokens occur four times", target.detokenize(repeated)))
        half = line[: len(line) // 2]
        edits.append(("omission", "the line stops halfway", half))
        edits.append(("omission", "the same, with its last character kept", half + line[-1]))
        edits.append(("untranslated", "the source is copied", text))
        if words := [w for w in source.tokenize(text) if w.isalpha() and w == w.lower()]:
            inserted = target.detokenize([*tokens[:end], max(words, key=len), *tokens[end:]])
            edits.append(("untranslated", "a source word is inserted", inserted))
        for kind, description, edited in edits:
            yield kind, description, (text, edited, line)
        if text.endswith(tuple(".?!。？！")):
            texts = source.join_sentences([text, next_text])
            case = texts, line, target.join_sentences([line, next_line])
            yield "omission", "the second of two sentences is missing", case


def main(bench: Bench) -> None:
    rows = []
    recalls: defaultdict[tuple[str, str], defaultdict[str, list[bool]]]
    recalls = defaultdict(lambda: defaultdict(list))
    for corpus, other in CORPORA:
        for direction in (("ja", other), (other, "ja")):
            sources, references = (
                list(read_lines(bench.corpora / corpus / f"dev.{lang}.xz")) for lang in direction
            )
            source, target = map(get_language, direction)
            rates = find_errors(references, sources, target.code, references=references).rates
            rows.append([corpus, "-".join(direction), *(f"{rate:.1%}" for rate in rates.values())])
            cases = defaultdict(list)
            pairs = list(zip(sources, references, strict=True))
            for kind, description, case in inject_errors(pairs, source, target):
                cases[kind, description].append(case)
            for (kind, description), each in cases.items():
                texts, outputs, lines = zip(*each[:MAX_CASES], strict=True)
                report = find_errors(
                    outputs, texts, target.code, references=lines, source_lang=source.code
                )
                flagged = {error.line - 1 for error in report.errors if error.kind == kind}
                recalls[kind, description]["-".join(direction)] += (
                    index in flagged for index in range(len(texts))
                )
    print_table("References that are flagged", ["dev set", "direction", *rates], rows)
    directions = list(next(iter(recalls.values())))
    rows = [
        [*key, *(f"{mean(found[direction]):.0%}" for direction in directions)]
        for key, found in sorted(recalls.items())
    ]
    print_table("Injected errors that are found", ["kind", "injected error", *directions], rows)
