"""How the quickstart's model translates text as people write it, with and without text processing.

Every input is made from a dev set by a fixed rule, so that its references still hold.
"""

import functools
import random
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.bench import Bench, print_table, run_command
from benchmarks.glossary import build_glossary
from fairseq_aggmtl import Translator, score
from fairseq_aggmtl.evaluation.loops import has_loop
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.readers.text_files import read_lines

OPPOSITE = {"ja": "en", "en": "ja"}
LINES_PER_SPAN_KIND = 150
HALF_WIDTH = {unicodedata.normalize("NFKC", chr(code)): chr(code) for code in range(0xFF61, 0xFFA0)}
DIGITS = re.compile(r"(?<![\d,.:A-Za-z])[1-9]\d+(?![\dA-Za-z万億千百]|[,.:]\d| ?[a-z]*illion)")

type Pair = dict[str, str]  # by language


def convert_to_half_width(line: str) -> str:
    def convert_kana(run: re.Match[str]) -> str:
        return "".join(HALF_WIDTH.get(each, each) for each in unicodedata.normalize("NFD", run[0]))

    return re.sub("[ァ-ヴー]+", convert_kana, line)


def convert_to_title_case(line: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in line.split(" "))


FORMS: dict[str, tuple[str, Callable[[str], str]]] = {
    "a curly apostrophe": ("en", lambda line: line.replace("'", "’")),
    "capitals": ("en", str.upper),
    "title case": ("en", convert_to_title_case),
    "lower case": ("en", str.lower),
    "a zero-width space": ("en", lambda line: line.replace(" ", "\u200b ", 1)),
    "half-width kana": ("ja", convert_to_half_width),
    "decomposed kana": ("ja", functools.partial(unicodedata.normalize, "NFD")),
}
# "_" stands for the noun that is edited.
SPAN_TEMPLATES = {
    "codes": ("XR-2041", "v2.3.1", "B77-Q", "max_size"),
    "URLs": ("https://example.com/help?id=7", "www.example.org"),
    "addresses": ("info@example.com", "k.sato@mail.example.jp"),
    "format fields": ("{name}", "%s", "%(user)s", "{0}"),
    "inline tags": ("<b>_</b>", '<a href="#top">_</a>'),
    "emoji": ("_😀", "_👍🏽", "_🇯🇵"),
}


class SpanCase(NamedTuple):
    plain: Pair
    edited: Pair
    words: Pair  # what the span replaces; empty strings if it replaces nothing
    spans: Sequence[str]


@dataclass(frozen=True)
class System:
    translator: Translator
    text_processing: bool

    def translate(self, lines: Sequence[str], source: str, **options: Any) -> list[Any]:
        options |= {"source": source, "to": OPPOSITE[source], "nbest": 1}
        results = self.translator.nbest(lines, text_processing=self.text_processing, **options)
        return [translations[0] for translations in results]

    def translate_texts(self, lines: Sequence[str], source: str) -> list[str]:
        return [each.text for each in self.translate(lines, source)]


def read_pairs(bench: Bench, corpus: str, split: str = "dev") -> list[Pair]:
    sides = (read_lines(bench.corpora / corpus / f"{split}.{lang}.xz") for lang in OPPOSITE)
    return [dict(zip(OPPOSITE, texts, strict=True)) for texts in zip(*sides, strict=True)]


def select_side(pairs: Sequence[Pair], lang: str) -> list[str]:
    return [pair[lang] for pair in pairs]


def compute_bleu(outputs: Sequence[str], references: Sequence[str], lang: str) -> float:
    return score(outputs, references, lang).bleu


def measure_forms(system: System, pairs: list[Pair]) -> dict[str, float]:
    """Clean BLEU, and then the BLEU that each form loses on the lines that it changes."""
    clean = {lang: system.translate_texts(select_side(pairs, lang), lang) for lang in OPPOSITE}
    results = {
        f"BLEU on clean text, {source}-{target}": compute_bleu(
            clean[source], select_side(pairs, target), target
        )
        for source, target in OPPOSITE.items()
    }
    for name, (source, convert) in FORMS.items():
        indices = [i for i, pair in enumerate(pairs) if convert(pair[source]) != pair[source]]
        references = [pairs[index][OPPOSITE[source]] for index in indices]
        outputs = system.translate_texts([convert(pairs[i][source]) for i in indices], source)
        results[f"lost to {name} ({len(indices):,} lines)"] = compute_bleu(
            [clean[source][index] for index in indices], references, OPPOSITE[source]
        ) - compute_bleu(outputs, references, OPPOSITE[source])
    for source, target in OPPOSITE.items():
        lines, references, separate = (
            list(map(get_language(lang).join_sentences, batched(texts, 3)))
            for lang, texts in (
                (source, select_side(pairs, source)),
                (target, select_side(pairs, target)),
                (target, clean[source]),
            )
        )
        results[f"lost to three sentences on a line, {source}-{target}"] = compute_bleu(
            separate, references, target
        ) - compute_bleu(system.translate_texts(lines, source), references, target)
    return results


def compile_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z\d]){re.escape(word)}(?![A-Za-z\d])")


def edit_pair(pair: Pair, words: Pair, template: str) -> Pair:
    return {
        lang: compile_word(word).sub(re.sub(r"(?<![a-z])_", word, template), pair[lang])
        for lang, word in words.items()
    }


def list_span_cases(pairs: list[Pair], terms: list[Pair]) -> Iterator[tuple[str, list[SpanCase]]]:
    """A span replaces, encloses or follows a noun that both sides have once."""
    generator = random.Random(1)

    def occurs_once(pair: Pair, words: Pair) -> bool:
        return all(
            word in pair[lang] and len(compile_word(word).findall(pair[lang])) == 1
            for lang, word in words.items()
        )

    nouns = [(pair, term) for pair in pairs for term in terms if occurs_once(pair, term)]
    for kind, templates in SPAN_TEMPLATES.items():
        cases = []
        for pair, term in generator.sample(nouns, LINES_PER_SPAN_KIND):
            template = generator.choice(templates)
            spans = [each for each in re.split(r"(?<![a-z])_", template) if each]
            words = term if spans == [template] else dict.fromkeys(term, "")
            cases.append(SpanCase(pair, edit_pair(pair, term, template), words, spans))
        yield kind, cases

    numbers = []
    for original in pairs:
        pair = original | {"ja": re.sub("[０-９]", lambda m: str(int(m[0])), original["ja"])}
        candidates = (dict.fromkeys(OPPOSITE, each) for each in DIGITS.findall(pair["en"]))
        numbers += [(pair, words) for words in candidates if occurs_once(pair, words)]
    cases = []
    for pair, words in generator.choices(numbers, k=LINES_PER_SPAN_KIND):
        size = len(words["en"])
        number = str(generator.randrange(13 * 10 ** (size - 2), 10**size))
        cases.append(SpanCase(pair, edit_pair(pair, words, number), words, [number]))
    yield "numbers", cases


def remove_texts(line: str, texts: Sequence[str]) -> str:
    for text in filter(None, texts):
        line = line.replace(text, "")
    return line


def measure_spans(system: System, cases: list[SpanCase]) -> list[float]:
    """The shares of lines that keep their spans and that need the fallback, and two BLEU scores.

    The scores are of the text around the span, and around the ordinary word in its position, on the
    lines where the model translates that word as the reference does.
    """
    kept_count = fallback_count = 0
    scores = [0.0, 0.0]
    for source, target in OPPOSITE.items():
        edited = system.translate([case.edited[source] for case in cases], source)
        plain = system.translate_texts([case.plain[source] for case in cases], source)
        rows = []
        for case, translation, plain_text in zip(cases, edited, plain, strict=True):
            kept_count += all(translation.text.count(span) == 1 for span in case.spans)
            fallback_count += translation.fallback_count > 0
            word, plain_text = case.words[target], unicodedata.normalize("NFKC", plain_text)
            if word in plain_text:
                texts = translation.text, plain_text, case.plain[target]
                removed = case.spans, [word], [word]
                rows.append(list(map(remove_texts, texts, removed)))
        *outputs, references = (
            [unicodedata.normalize("NFKC", text) for text in column]
            for column in zip(*rows, strict=True)
        )
        for index, output in enumerate(outputs):
            scores[index] += compute_bleu(output, references, target) / len(OPPOSITE)
    return [kept_count / (2 * len(cases)), fallback_count / (2 * len(cases)), *scores]


def measure_terms(system: System, pairs: list[Pair], terms: list[Pair]) -> list[float]:
    """The terms that both sides have, the shares used and of fallback lines, and BLEU."""
    term_count = used_count = fallback_count = line_count = 0
    bleu = 0.0
    for source, target in OPPOSITE.items():
        glossary = {term[source]: term[target] for term in terms}
        rows = [(pair, found) for pair in pairs if (found := list_shared_terms(pair, terms))]
        options = {"glossary": glossary} if system.text_processing else {}
        outputs = system.translate([pair[source] for pair, _ in rows], source, **options)
        for (_, found), output in zip(rows, outputs, strict=True):
            term_count += len(found)
            # Without the last letter, so that a plural such as "cities" counts.
            stems = (term[target].lower().removesuffix("y") for term in found)
            used_count += sum(stem in output.text.lower() for stem in stems)
            fallback_count += output.fallback_count > 0
        line_count += len(rows)
        references = [pair[target] for pair, _ in rows]
        bleu += compute_bleu([each.text for each in outputs], references, target) / len(OPPOSITE)
    return [term_count, used_count / term_count, fallback_count / line_count, bleu]


def list_shared_terms(pair: Pair, terms: list[Pair]) -> list[Pair]:
    """Those that are not a part of a longer one."""
    found = [
        term
        for term in terms
        if term["ja"] in pair["ja"] and re.search(rf"(?i)\b{term['en']}(e?s)?\b", pair["en"])
    ]
    return [
        term
        for term in found
        if not any(term != other and any(term[k] in other[k] for k in term) for other in found)
    ]


def measure_foreign_text(system: System, pairs: list[Pair]) -> list[float]:
    """The shares of lines that loop, of numbers over 12 that stay, and of fallback lines."""
    loop_count = number_count = kept_count = fallback_count = 0
    for source in OPPOSITE:
        lines = select_side(pairs, source)
        for line, output in zip(lines, system.translate(lines, source), strict=True):
            numbers = {
                n for n in DIGITS.findall(unicodedata.normalize("NFKC", line)) if int(n) > 12
            }
            digits = re.findall(r"\d+", unicodedata.normalize("NFKC", output.text))
            number_count += len(numbers)
            kept_count += len(numbers.intersection(digits))
            loop_count += has_loop(output.text, line)
            fallback_count += output.fallback_count > 0
    line_count = 2 * len(pairs)
    return [loop_count / line_count, kept_count / number_count, fallback_count / line_count]


def train_quickstart(bench: Bench) -> Path:
    """The quickstart's run, and beside it an export."""
    work, recipe = bench.work / "quickstart", Path(__file__).parents[1] / "recipes/quickstart.sh"
    if not (work / "dev.ja").exists():
        command = [recipe, bench.corpora / "tatoeba-en", "--work", work]
        run_command(command, {"AGGMTL_INSTALLED": "1"})
    if not (work / "export").exists():
        run_command(["aggmtl", "export", work / "run", "--out", work / "export"])
    return work / "run"


def main(bench: Bench) -> None:
    run, dev = train_quickstart(bench), read_pairs(bench, "tatoeba-en")
    translator = Translator.load(run)
    on, off = System(translator, True), System(translator, False)

    def measure(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return bench.measure_once(f"real text, {name}", functools.partial(function, *arguments))

    def format_shares(shares: Sequence[float]) -> list[str]:
        return [f"{share:.1%}" for share in shares]

    forms = [
        measure(f"forms {each.text_processing}", measure_forms, each, dev) for each in (on, off)
    ]
    rows = [[name, *(f"{each[name]:.2f}" for each in forms)] for name in forms[0]]
    print_table("Forms", ["tatoeba-en dev", "BLEU", "with --no-text-processing"], rows)

    sentences = (
        [(pair["ja"], pair["en"]) for pair in pairs]
        for pairs in (read_pairs(bench, "tatoeba-en", "train"), dev)
    )
    glossary = measure("glossary", build_glossary, *sentences)
    terms = [{"ja": japanese, "en": english} for japanese, english in glossary]
    rows = []
    for kind, cases in list_span_cases(dev, terms):
        kept, fallback, *scores = measure(kind, measure_spans, on, cases)
        kept_without = measure(f"{kind} without", measure_spans, off, cases)[0]
        shares = format_shares([kept, kept_without, fallback])
        rows.append([kind, *shares, *(f"{each:.1f}" for each in scores)])
    header = ["span", "kept", "with --no-text-processing", "fallback", "BLEU around it", "a word"]
    print_table(f"Spans, {2 * LINES_PER_SPAN_KIND} lines of each kind", header, rows)

    rows = []
    for name, system in (("with the glossary", on), ("without", off)):
        count, used, fallback, bleu = measure(f"terms {name}", measure_terms, system, dev, terms)
        rows.append([name, f"{count:,}", *format_shares([used, fallback]), f"{bleu:.2f}"])
    header = [f"{len(terms):,} terms", "occurrences", "used", "fallback", "BLEU"]
    print_table("Glossary", header, rows)

    kftt, export = read_pairs(bench, "kftt"), System(Translator.load(run.parent / "export"), True)
    rows = [
        [name, *format_shares(measure(f"KFTT {name}", measure_foreign_text, system, kftt))]
        for name, system in (("a run", on), ("an export", export), ("--no-text-processing", off))
    ]
    print_table("Foreign text", ["KFTT dev", "loops", "numbers kept", "fallback"], rows)
