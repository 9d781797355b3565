import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.transforms.registry import register_transform, resolve_transforms
from fairseq_aggmtl.transforms.split_subwords import SplitSubwords


@pytest.mark.parametrize(
    "task_rates, flag, expected_rates",
    [
        ([], None, []),
        ([], "split-subwords", [0.1]),
        ([], " split-subwords = 1 ", [1]),
        ([0.3], None, [0.3]),
        ([0.3], "split-subwords=0.2", [0.2]),
        ([0.3], "split-subwords=0", []),
    ],
)
def test_the_flag_adds_replaces_or_removes_a_tasks_transform(task_rates, flag, expected_rates):
    transforms = resolve_transforms(list(map(SplitSubwords, task_rates)), flag)
    assert transforms == list(map(SplitSubwords, expected_rates))


@pytest.mark.parametrize(
    "flag, message",
    [
        ("split", "unknown name, 'split'; choose from placeholders, split-subwords"),
        ("split-subwords,", "unknown name, ''"),
        *(
            (f"split-subwords={rate}", f"must be from 0 to 1, not '{rate}'")
            for rate in ("10", "-0.1", "nan", "often", "")
        ),
    ],
)
def test_an_invalid_flag_is_a_user_error(flag, message):
    with pytest.raises(UserError, match=message):
        resolve_transforms([], flag)


def test_a_name_is_registered_only_once():
    with pytest.raises(ValueError, match="'split-subwords' is already registered"):
        register_transform(SplitSubwords)
