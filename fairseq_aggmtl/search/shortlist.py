"""The part of a target vocabulary that a search considers, chosen with a lexical table."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairseq_aggmtl.alignment.lexical_table import MIN_FREQUENT_TYPES, LexicalTable, merge_tables
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.manifest import report_damage
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.streams import Ints, RaggedArray, compute_ragged_positions
from fairseq_aggmtl.tokenization.placeholders import list_placeholder_ids
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD, SPECIAL_SYMBOLS, Tokenizer

SIZE_MULTIPLE = 32
# The share of the training text that the frequent types make up. A model's errors are mostly
# frequent types that no table predicts, so it takes the higher share to reproduce them.
_COVERAGE, _FAST_COVERAGE = 0.995, 0.9
_TYPES_PER_SOURCE_TOKEN, _FAST_TYPES_PER_SOURCE_TOKEN, _MAX_SENTENCE_TYPES = 8, 4, 512
_FREQUENCY_WEIGHT = 8  # against a source token's entry
_COPY_SCORE = 100
_MIN_MAP_SCORE = 0.03  # a vocabulary map applies to a whole batch, whose entries add up


def load_lexical_table(
    members: Sequence[ModelMetadata], direction: Direction
) -> LexicalTable | None:
    """The table of all ``members`` together, or ``None`` if any of them lacks one."""
    stored = {each.lexical_tables.get(str(direction)): each.location for each in members}
    tables = []
    for data, location in stored.items():
        if data is None:
            return None
        with report_damage(location):
            tables.append(LexicalTable.from_bytes(data))
    return merge_tables(tables)


class Shortlist:
    """Ids that all sentences share, and further ones that depend on one sentence alone."""

    def __init__(self, table: LexicalTable, tokenizer: Tokenizer, stream: str, fast: bool) -> None:
        frequent_ids = _list_frequent_ids(table, _FAST_COVERAGE if fast else _COVERAGE)
        self._types_per_token = _FAST_TYPES_PER_SOURCE_TOKEN if fast else _TYPES_PER_SOURCE_TOKEN
        self.shared_ids = np.union1d(frequent_ids, np.array(list_placeholder_ids(tokenizer), int))
        self._other_ids = np.setdiff1d(tokenizer.target_vocabularies[stream], self.shared_ids)
        self._columns = np.full(len(tokenizer.symbols), -1)  # of each id, in ``_other_ids``
        self._columns[self._other_ids] = np.arange(len(self._other_ids))
        table = table.select_entries(self._columns[table.targets] >= 0)
        is_frequency = table.sources == EOS
        # The first term breaks ties, which a selection would resolve differently in each batch.
        self._base_scores = np.linspace(1e-9, 0, len(self._other_ids))
        self._base_scores[self._columns[table.targets[is_frequency]]] += (
            _FREQUENCY_WEIGHT * table.scores[is_frequency]
        )
        self._table = table.select_entries(~is_frequency)
        self._starts = np.searchsorted(self._table.sources, np.arange(len(self._columns) + 1))

    def select_sentence_ids(self, sources: RaggedArray) -> Ints:
        """[sentences, a multiple of ``SIZE_MULTIPLE``]: ids beside the shared ones, or PAD."""
        counts = np.minimum(sources.sizes * self._types_per_token, _MAX_SENTENCE_TYPES)
        counts += -counts % SIZE_MULTIPLE
        selected = np.full((len(counts), counts.max()), PAD)
        for row, source in enumerate(np.split(sources.ids, np.cumsum(sources.sizes)[:-1])):
            source = np.unique(source)
            starts = self._starts[source]
            entries = compute_ragged_positions(starts, self._starts[source + 1] - starts)
            scores = self._base_scores.copy()
            np.add.at(
                scores, self._columns[self._table.targets[entries]], self._table.scores[entries]
            )
            own_columns = self._columns[source]
            scores[own_columns[own_columns >= 0]] += _COPY_SCORE
            if count := min(counts[row], len(scores)):
                selected[row, :count] = self._other_ids[np.argpartition(scores, -count)[-count:]]
        return selected


def format_vocabulary_map(
    table: LexicalTable, tokenizer: Tokenizer, output_ids: Sequence[int]
) -> Iterator[str]:
    """The lines of CTranslate2's ``vmap.txt``: a source token or nothing, a tab, and targets."""
    shared_ids, symbols = _list_frequent_ids(table, 0), tokenizer.symbols
    placeholder_ids = list_placeholder_ids(tokenizer)
    other_ids = set(output_ids).difference(shared_ids.tolist(), placeholder_ids)
    targets = {index: [index] for index in other_ids}
    targets |= {index: placeholder_ids.copy() for index in placeholder_ids}
    entries = table.select_entries((table.scores >= _MIN_MAP_SCORE) & (table.sources != EOS))
    for source, target in zip(entries.sources.tolist(), entries.targets.tolist(), strict=True):
        if target in other_ids:
            targets.setdefault(source, []).append(target)
    yield f"\t{' '.join(symbols[index] for index in shared_ids)}\n"
    for source, ids in sorted(targets.items()):
        yield f"{symbols[source]}\t{' '.join(symbols[index] for index in ids)}\n"


def _list_frequent_ids(table: LexicalTable, coverage: float) -> Ints:
    """With the special symbols and in ascending order, so that each one's index is its id."""
    ids, frequencies = table.list_frequent_targets()
    count = np.searchsorted(np.cumsum(frequencies), coverage * frequencies.sum())
    return np.union1d(np.arange(len(SPECIAL_SYMBOLS)), ids[: max(int(count), MIN_FREQUENT_TYPES)])
