"""Scores on tokens, as older papers and the WAT tasks report them."""

from collections.abc import Sequence

from fairseq_aggmtl.evaluation import ribes
from fairseq_aggmtl.evaluation.references import References, format_reference_count
from fairseq_aggmtl.evaluation.scores import compute_corpus_bleu, create_bleu_metric
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import JOIN, SPACE, STEM


def compute_tokenized_scores(
    outputs: Sequence[Sequence[str]],
    references: References,
    lang: str,
    names: Sequence[str],
    *,
    with_bleu: bool,
    with_ribes: bool,
) -> list[dict[str, float | str]]:
    references = [_tokenize_lines(lines, lang) for lines in references]
    tokenizer_name = "none" if lang == STEM else get_language(lang).tokenizer_name
    signature = f"{format_reference_count(references)}|tok:{tokenizer_name}"
    results: list[dict[str, float | str]] = []
    for name, output in zip(names, outputs, strict=True):
        lines = _tokenize_lines(output, lang)
        results.append({})
        if with_bleu:
            metric = create_bleu_metric(STEM, references)  # splits at spaces only
            bleu = compute_corpus_bleu(metric, lines, f"tokenized BLEU of {name}")
            results[-1] |= {"tokenized_bleu": bleu, "tokenized_bleu_signature": signature}
        if with_ribes:
            score = 100 * ribes.compute_ribes(lines, references)
            results[-1] |= {"ribes": score, "ribes_signature": f"{signature}|{ribes.SIGNATURE}"}
    return results


def _tokenize_lines(lines: Sequence[str], lang: str) -> Sequence[str]:
    if lang == STEM:
        return lines
    tokenize = get_language(lang).tokenize
    return [
        " ".join(token for token in tokenize(line) if token not in (SPACE, JOIN)) for line in lines
    ]
