import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl.transforms.randomness import ExampleRandom


@given(st.lists(st.tuples(st.integers(0, 2**40), st.integers(1, 9)), min_size=1, max_size=8))
def test_an_examples_draws_are_the_same_alone_and_in_any_group(examples):
    indices, sizes = np.array(examples).T
    group = ExampleRandom((1, "name"), indices)
    singles = [ExampleRandom((1, "name"), index) for index in indices[:, None]]
    expected = map(ExampleRandom.draw_per_token, singles, "a" * len(sizes), sizes[:, None])
    assert np.array_equal(group.draw_per_token("a", sizes), np.concatenate(list(expected)))
    assert group.draw_per_example("a").tolist() == [s.draw_per_example("a")[0] for s in singles]


def test_draws_are_uniform_and_uncorrelated():
    indices = np.arange(20_000)

    def draw(key, label):
        draws = ExampleRandom(key, indices).draw_per_token(label, np.full(len(indices), 2))
        return draws.reshape(-1, 2).T

    first_position, second_position = draw((1, 2), "a")
    series = [
        first_position,
        second_position,
        np.roll(first_position, 1),
        draw((2, 1), "a")[0],
        draw((1, 2), "b")[0],
        ExampleRandom((1, 2), indices).draw_per_example("a"),
    ]
    assert np.abs(np.corrcoef(series) - np.eye(len(series))).max() < 0.03
    for draws in series:
        assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx(2000, rel=0.1)
