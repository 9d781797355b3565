"""The lexical tables that a run stores with its model, for the search's shortlists."""

from collections.abc import Callable, Iterable, Sequence

from fairseq_aggmtl.alignment.lexical_table import LexicalTable, learn_lexical_table, merge_tables
from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.multitask.selection import TaskDataset
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.streams import TokenStream
from fairseq_aggmtl.training.starting_point import StartingPoint


def build_lexical_tables(
    metadata: ModelMetadata,
    task_datasets: Sequence[TaskDataset],
    starting_point: StartingPoint | None,
    get_lexicon: Callable[[], Lexicon],
) -> dict[str, bytes]:
    """By direction. A model that starts from another keeps that one's entries too."""
    inherited = starting_point.metadata.lexical_tables if starting_point else {}
    if starting_point:
        is_same_text = starting_point.metadata.record.corpora == metadata.record.corpora
        # Without the earlier table, a new one would lack words that the model has learned.
        if not inherited or (starting_point.resumes and is_same_text):
            return dict(inherited)

    stored = dict(inherited)
    for direction in dict.fromkeys(each.task.direction for each in task_datasets):
        if pairs := list_stream_pairs(d for d in task_datasets if d.task.direction == direction):
            tables = [learn_lexical_table(pairs, get_lexicon(), len(metadata.tokenizer.symbols))]
            if data := inherited.get(str(direction)):
                tables.append(LexicalTable.from_bytes(data))
            stored[str(direction)] = merge_tables(tables).to_bytes()
    return stored


def list_stream_pairs(datasets: Iterable[TaskDataset]) -> list[tuple[TokenStream, TokenStream]]:
    """The source and target of each corpus that a translation task of ``datasets`` reads."""
    by_name = {each.corpus.name: each for each in datasets if each.task.spec.is_translation}
    return [
        (each.corpus.get_stream(each.task.source), each.corpus.get_stream(each.task.target))
        for each in by_name.values()
    ]
