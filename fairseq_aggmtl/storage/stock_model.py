"""A model that was trained with ``--task translation``, described in this package's terms.

Its checkpoint has no dictionary, so its metadata comes from a fairseq-preprocess directory.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.encoding_flags import EncodingFlags
from fairseq_aggmtl.storage.fairseq_data import (
    FairseqDirectory,
    find_language,
    is_fairseq_directory,
    read_language_dictionaries,
)
from fairseq_aggmtl.storage.fairseq_dictionary import DictionaryFile
from fairseq_aggmtl.storage.run import DirectedTaskRecord, ModelMetadata, RunRecord
from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.tokenization.external_tokenizer import index_symbols
from fairseq_aggmtl.utils.errors import UserError

STOCK_KEY = "stock_model"  # in the task_state of a loaded checkpoint; it is never stored

_NO_TAGS = {
    "task": False,
    "language": False,
    "styles": [],
    "default_styles": {},
    "origin": False,
    "split_origin": False,
    "slots": {},
}
_USUAL_LENGTH_LIMIT = 250  # of training sentences, in tokens, where there are none to measure


@dataclass(frozen=True, kw_only=True)
class StockModel:
    path: Path
    language_names: Sequence[str | None]  # -s and -t, which fairseq can infer and then not store
    dictionary_sizes: Sequence[int]  # of the source and the target
    directory_candidates: Sequence[Path]  # where its config says that its data may be
    encoding_flags: EncodingFlags

    def find_data_directory(self) -> Path | None:
        """The first of the candidates whose dictionaries have the sizes of the embeddings."""
        for directory in filter(is_fairseq_directory, self.directory_candidates):
            with suppress(UserError):
                sizes = [each.size for each in read_language_dictionaries(directory).values()]
                if sorted(sizes) == sorted(self.dictionary_sizes):
                    return directory
        return None

    def complete_flags(self, flags: EncodingFlags) -> EncodingFlags:
        """``flags``, with the checkpoint's own in place of those that are missing."""
        own = self.encoding_flags
        if flags.scheme not in (None, own.scheme):
            own = EncodingFlags(tokenizer=own.tokenizer)
        return replace(own, **{name: value for name, value in vars(flags).items() if value})

    def build_metadata(self, data: DataDirectory) -> ModelMetadata:
        """One direction and no tags, in the merged dictionary of ``data``."""
        source, target = self._match_dictionaries(data)
        name = "mt-jf" if source == STEMMED_LANGUAGE else "mt-fj"
        corpora = data.select_by_role("train")[:1]
        lengths = [int(corpus.get_stream(source).sizes.max()) for corpus in corpora]
        record = RunRecord(
            dictionary=data.tokenizer.fingerprint,
            tasks={name: 1.0},
            directed_tasks=[DirectedTaskRecord(name, source, target, "MT", is_translation=True)],
            tags=_NO_TAGS,
            corpora={},
            longest_source=max(lengths, default=_USUAL_LENGTH_LIMIT),
        )
        return ModelMetadata(data.tokenizer, record, str(self.path))

    def map_ids(self, data: DataDirectory) -> list[Ints]:
        """For the source and the target, the id in ``data`` of each embedding row."""
        ids_by_symbol = index_symbols(data.tokenizer.symbols)
        return [each.map_ids(ids_by_symbol) for each in self._match_dictionaries(data).values()]

    def _match_dictionaries(self, data: DataDirectory) -> dict[str, DictionaryFile]:
        """By language: the source's, and then the target's."""
        if not isinstance(data, FairseqDirectory):
            raise UserError(
                f"{self.path} was trained with --task translation, so it needs the directory that "
                f"fairseq-preprocess made for it; {data.path} is not one"
            )
        source, target = (
            find_language(name) or name if name else None for name in self.language_names
        )
        languages = sorted(data.dictionaries, key=lambda lang: lang != data.source_lang)
        if source == languages[1] or target == languages[0]:
            languages.reverse()
        if source not in (None, languages[0]) or target not in (None, languages[1]):
            raise UserError(
                f"{self.path} translates {source} into {target}, but {data.path} has "
                f"{' and '.join(languages)}; give the directory that it was trained on"
            )
        dictionaries = {lang: data.dictionaries[lang] for lang in languages}
        for dictionary, size in zip(dictionaries.values(), self.dictionary_sizes, strict=True):
            if dictionary.size != size:
                raise UserError(
                    f"{self.path} has {size:,} embeddings where {dictionary.path} has "
                    f"{dictionary.size:,} symbols; give the directory that it was trained on"
                )
        self._check_recorded_dictionaries(dictionaries)
        return dictionaries

    def _check_recorded_dictionaries(self, dictionaries: Mapping[str, DictionaryFile]) -> None:
        """Dictionaries of equal size can differ. One written after training proves nothing."""
        directory = self.find_data_directory()
        for lang, recorded in (read_language_dictionaries(directory) if directory else {}).items():
            given = dictionaries.get(lang, recorded)
            is_original = recorded.path.stat().st_mtime <= self.path.stat().st_mtime
            if is_original and not given.has_same_symbols(recorded):
                raise UserError(
                    f"{self.path} was trained with {recorded.path}, which differs from "
                    f"{given.path}; binarize with that dictionary (--srcdict and --tgtdict)"
                )


def get_stock_model(task_state: Mapping[str, Any]) -> StockModel | None:
    model = task_state.get(STOCK_KEY)
    return model if isinstance(model, StockModel) else None
