"""``aggmtl score``."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.evaluation import paired, scores
from fairseq_aggmtl.evaluation.files import ScoringTexts, read_for_scoring
from fairseq_aggmtl.evaluation.tokenized import compute_tokenized_scores
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_METRICS = {"bleu": "BLEU", "chrf": "chrF", "tokenized_bleu": "tokenized BLEU", "ribes": "RIBES"}
# For each parameter, the one that it needs, and the name of that option.
_REQUIREMENTS = {
    **dict.fromkeys(("tokenized_bleu", "ribes"), ("refs", "--ref")),
    **dict.fromkeys(
        ("source_lang", "glossary", "list_errors", "source_encoding"), ("source", "--source")
    ),
    "glossary_encoding": ("glossary", "--glossary"),
}


@click.command()
@click.option(
    "--lang", type=options.LANGUAGE_OR_STEM, required=True, help="The target language, or stem."
)
@click.option(
    "--ref",
    "refs",
    type=PATH,
    metavar="REF",
    multiple=True,
    help="The raw reference. Repeat it for several; a blank line is an absent reference.",
)
@click.argument("hypotheses", metavar="HYP...", nargs=-1, required=True, type=PATH)
@click.option("--tokenized-bleu", is_flag=True, help="Add BLEU on Moses, MeCab or jieba tokens.")
@click.option("--ribes", is_flag=True, help="Add RIBES, which scores word order.")
@click.option(
    "--source",
    type=PATH,
    metavar="FILE",
    help="The text that was translated. Adds the share of lines with each kind of error, and "
    "makes --ref optional.",
)
@click.option("--source-lang", type=options.LANGUAGE, help="Its language.  [default: detected]")
@click.option(
    "--glossary", type=PATH, metavar="TERMS", help="With --source, also count the missed terms."
)
@click.option("--list-errors", is_flag=True, help="With --source, list the lines with an error.")
@click.option("--json", "as_json", is_flag=True, help="Print a list with an object for each file.")
@options.encoding
@click.option("--source-encoding", help="The encoding of --source.  [default: --encoding]")
@click.option("--glossary-encoding", help="The encoding of TERMS.  [default: --encoding]")
def score(
    lang: str,
    refs: tuple[Path, ...],
    hypotheses: tuple[Path, ...],
    tokenized_bleu: bool,
    ribes: bool,
    source: Path | None,
    source_lang: str | None,
    glossary: Path | None,
    list_errors: bool,
    as_json: bool,
    encoding: str | None,
    source_encoding: str | None,
    glossary_encoding: str | None,
) -> None:
    """Print sacreBLEU's BLEU and chrF, with their signatures.

    With several files, each is also tested against the first by sacreBLEU's paired bootstrap.
    With --source, it also counts lost numbers and spans, missed terms, loops, omissions and
    untranslated text.

    \b
    Example:
      aggmtl score --lang en --ref test.en output.en
      aggmtl score --lang en --ref test.en --source test.ja output.en
    """
    _validate_options(click.get_current_context().params)
    source_text = None
    if source:
        with _name_encoding_option("--source-encoding"):
            source_text = source, list(read_lines(source, source_encoding or encoding))
    texts = read_for_scoring(hypotheses, refs, lang, encoding, source_text)
    names = list(map(str, hypotheses))
    errors = None
    if source:
        # Imported here, so that scoring alone does not compile the patterns of the checks.
        from fairseq_aggmtl.cli.score_errors import ErrorResults

        with _name_encoding_option("--glossary-encoding"):
            errors = ErrorResults(
                names, texts, source, source_lang, lang, glossary, glossary_encoding or encoding
            )
    rows: list[dict[str, Any]] = [{"file": name} for name in names]
    if refs:
        rows = _compute_scores(names, texts, lang, tokenized_bleu=tokenized_bleu, ribes=ribes)
    if as_json:
        if errors:
            fields = errors.list_fields(with_lines=list_errors)
            rows = [row | each for row, each in zip(rows, fields, strict=True)]
        click.echo(json.dumps(rows, ensure_ascii=False, indent=2))
        return
    sections = errors.format_lines() if errors and list_errors else []
    sections += [_format_results(rows)] if refs else []
    sections += [errors.format_rates()] if errors else []
    click.echo("\n\n".join(sections))


def _validate_options(values: dict[str, Any]) -> None:
    if not (values["refs"] or values["source"]):
        raise click.UsageError("Missing option '--ref' (or '--source', to count errors alone).")
    if values["source"] and values["lang"] == STEM:
        raise UserError(f"--source checks translations, not stems; omit it with --lang {STEM}")
    for name, (key, option) in _REQUIREMENTS.items():
        if values[name] and not values[key]:
            raise UserError(f"--{name.replace('_', '-')} needs {option}")


@contextmanager
def _name_encoding_option(option: str) -> Iterator[None]:
    """The readers' advice names --encoding, which also applies to the other files."""
    try:
        yield
    except UserError as error:
        raise UserError(str(error).replace(" --encoding ", f" {option} ")) from None


def _compute_scores(
    names: list[str], texts: ScoringTexts, lang: str, *, tokenized_bleu: bool, ribes: bool
) -> list[dict[str, Any]]:
    outputs, references = texts.outputs, texts.references
    results = scores.score_all(outputs, references, lang, names)
    rows: list[dict[str, Any]] = [
        {"file": name, **asdict(result)} for name, result in zip(names, results, strict=True)
    ]
    if tokenized_bleu or ribes:
        token_scores = compute_tokenized_scores(
            outputs, references, lang, names, with_bleu=tokenized_bleu, with_ribes=ribes
        )
        rows = [row | result for row, result in zip(rows, token_scores, strict=True)]
    if len(rows) > 1 and len(references[0]) > paired.MAX_LINES:
        print_note(f"no paired test, since there are over {paired.MAX_LINES:,} lines")
    elif len(rows) > 1:
        tests = paired.run_paired_test(outputs, references, lang)
        rows = [row | asdict(result) for row, result in zip(rows, tests, strict=True)]
    return rows


def _format_results(rows: list[dict[str, Any]]) -> str:
    metrics = {key: name for key, name in _METRICS.items() if key in rows[0]}
    lines = [
        "  ".join([*(f"{name} {row[key]:.2f}" for key, name in metrics.items()), row["file"]])
        for row in rows
    ]
    lines += [f"{name} signature: {rows[0][key + '_signature']}" for key, name in metrics.items()]
    if "test_signature" in rows[0]:
        lines.append("\n95% intervals, and p against the first file (sentences only, not seeds):")
        for row in rows:
            tests = (_format_paired_test(row, key) for key in ("bleu", "chrf"))
            lines.append("  " + "  ".join([*tests, row["file"]]))
    return "\n".join(lines)


def _format_paired_test(row: dict[str, Any], key: str) -> str:
    p_value = row[f"{key}_p"]
    text = (
        ""
        if p_value is None
        else f"p = {p_value:.3f} {'*' if p_value < scores.SIGNIFICANCE_LEVEL else ''}"
    )
    return f"{_METRICS[key]} ±{row[f'{key}_ci']:.2f} {text:11}"
