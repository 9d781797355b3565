import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl.batching.packing import pack_rows
from fairseq_aggmtl.storage.streams import RaggedArray

SENTENCES = st.lists(st.integers(2, 99), min_size=1, max_size=6)


@given(st.lists(st.lists(SENTENCES, min_size=1, max_size=4), min_size=1, max_size=4), st.booleans())
def test_a_packing_maps_rows_to_the_padded_sub_batches_and_back(sub_batches, pad_left):
    arrays = [
        RaggedArray(np.concatenate(sentences), np.array(list(map(len, sentences))))
        for sentences in sub_batches
    ]
    packing = pack_rows(arrays, pad_left=pad_left)

    expected_slots = []
    for sentences, shape in zip(sub_batches, packing.shapes, strict=True):
        assert shape == (len(sentences), max(map(len, sentences)))
        for ids in sentences:
            padding = [0] * (shape[1] - len(ids))
            expected_slots += padding + ids if pad_left else ids + padding
    slots = packing.ids[packing.slot_to_row] * packing.is_token
    assert slots.tolist() == expected_slots
    assert np.array_equal(slots[packing.row_to_slot], packing.ids)
    assert [part.tolist() for part in np.split(packing.positions, packing.offsets[1:])] == [
        *(list(range(len(ids))) for sentences in sub_batches for ids in sentences),
        [],
    ]
