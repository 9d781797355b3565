"""sacreBLEU's paired bootstrap over sentences, for the outputs of single models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.significance import PairedTest

from fairseq_aggmtl.evaluation.scores import create_bleu_metric, create_chrf_metric

MAX_LINES = 20_000  # sacreBLEU holds every resample at once: 72 kB a line


@dataclass(frozen=True)
class PairedResult:
    bleu_ci: float  # half the width of the 95% confidence interval
    bleu_p: float | None  # against the first output
    chrf_ci: float
    chrf_p: float | None
    test_signature: str


def run_paired_test(
    outputs: Sequence[Sequence[str]], references: Sequence[Sequence[str]], lang: str
) -> list[PairedResult]:
    metrics = {
        "BLEU": create_bleu_metric(lang, references),
        "chrF2": create_chrf_metric(references),
    }
    named_outputs = [(str(index), lines) for index, lines in enumerate(outputs)]
    test: Any = PairedTest(named_outputs, metrics, None, test_type="bs")
    signatures, results = test()
    bleu, chrf = (
        [
            # sacreBLEU gives its smallest p-value to two outputs that are the same.
            (
                float(result.ci),
                1.0 if index and result.score == metric_results[0].score else result.p_value,
            )
            for index, result in enumerate(metric_results)
        ]
        for metric_results in (results[name] for name in metrics)
    )
    return [
        PairedResult(*bleu_row, *chrf_row, str(signatures["BLEU"]))
        for bleu_row, chrf_row in zip(bleu, chrf, strict=True)
    ]
