import pytest

from fairseq_aggmtl.evaluation.convergence import find_final_improvement
from fairseq_aggmtl.storage.run import Validation


def build_history(bleus, losses):
    """The auxiliary task's loss never stops falling."""
    return [
        Validation(100 * n, n, 0, {"ja-en": bleu} if bleu else {}, {"mt-jf": loss, "st-jj": 9 / n})
        for n, (bleu, loss) in enumerate(zip(bleus, losses, strict=True), start=1)
    ]


@pytest.mark.parametrize(
    "bleus, losses, expected",
    [
        ([12, 17, 20], [5, 4.5, 4.2], True),
        ([12, 17], [5, 4.5], True),
        ([0.1, 0.1, 0.1], [9, 8, 7], True),  # too early for BLEU to rise
        ([None] * 3, [9, 8, 7], True),
        ([12, 17, 17.5], [5, 4.5, 4.4], False),
        ([12, 17, 19], [5, 4.5, 4.6], False),  # it overfits, and the decay adds BLEU
        # Flat, and then the decay: what --until-flat gives.
        ([12, 16, 17, 17, 17.1, 17, 18, 19], [5, 4.6, 4.5, 4.5, 4.5, 4.5, 4.3, 4.2], False),
        ([12], [5], False),
        ([], [], False),
    ],
)
def test_only_a_gain_beyond_the_decays_is_an_improvement(bleus, losses, expected):
    assert (find_final_improvement(build_history(bleus, losses)) is not None) == expected


def test_the_gain_is_that_of_the_last_third():
    gain = find_final_improvement(build_history([12, 17, 20], [6, 5, 4]))
    assert gain == pytest.approx((3, 0.2))
