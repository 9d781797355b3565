import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.multitask.tags import TAG_COUNT, assign_slots


def test_new_tags_take_unused_slots_and_move_no_inherited_one():
    inherited = {"<style news>": 5, "<task MT>": 10}
    slots = assign_slots(["<to de>", "<task MT>", "<to zh>", "<to de>"], inherited)
    assert slots.items() >= inherited.items() and len(set(slots.values())) == len(slots) == 4


def test_every_slot_can_be_used_and_one_tag_more_is_refused():
    slots = assign_slots([f"<style {number}>" for number in range(TAG_COUNT)], {})
    assert sorted(slots.values()) == list(range(TAG_COUNT))
    with pytest.raises(UserError, match="needs 43 tags, and the limit is 42"):
        assign_slots(["<to de>"], slots)
