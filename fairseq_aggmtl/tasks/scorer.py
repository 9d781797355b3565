"""The final score of ``fairseq-generate``. fairseq's own would be BLEU on subword ids."""

from fairseq.scoring import BaseScorer, register_scorer

from fairseq_aggmtl.evaluation.scores import Scores, score
from fairseq_aggmtl.tasks.config import ScorerConfig
from fairseq_aggmtl.tasks.dictionary import UnscorableText

SCORER = "agg_bleu"
UNKNOWN_IN_REFERENCE = "\N{REPLACEMENT CHARACTER}"  # one token, which no <unk> matches
_ESCAPED_UNKNOWN = "<<unk>>"


@register_scorer(SCORER, dataclass=ScorerConfig)
class DetokenizedScorer(BaseScorer):
    def score(self) -> float:
        return self._compute_scores().bleu

    def result_string(self) -> str:
        if isinstance(self.pred[0], UnscorableText):
            return f"no score, as {self.pred[0].reason}"
        scores = self._compute_scores()
        result = f"BLEU = {scores.bleu:.2f} ({scores.bleu_signature}), chrF = {scores.chrf:.2f}"
        if any(_ESCAPED_UNKNOWN in reference for reference in self.ref):
            return f"{result}; approximate, as the references have unknown words"
        return result

    def _compute_scores(self) -> Scores:
        references = [line.replace(_ESCAPED_UNKNOWN, UNKNOWN_IN_REFERENCE) for line in self.ref]
        return score(self.pred, references, self.cfg.target_lang)
