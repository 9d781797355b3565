import pytest

from fairseq_aggmtl.adaptation.blend import Blend, select_blend

CANDIDATES = [Blend(1.0, 14, 4), Blend(0.7, 13, 1.5), Blend(0.4, 11, 0.5)]


@pytest.mark.parametrize("max_loss, expected_weight", [(5, 1.0), (2, 0.7), (0.75, 0.4), (0, 0.4)])
def test_the_best_blend_within_the_limit_is_selected(max_loss, expected_weight):
    assert select_blend(CANDIDATES, max_loss).weight == expected_weight
