"""The data directory of an adaptation: the domain's corpora, and samples of the general ones."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from fairseq_aggmtl.adaptation.general_model import GeneralModel
from fairseq_aggmtl.adaptation.mix import DOMAIN, GENERAL_DEV, GeneralSample
from fairseq_aggmtl.preprocessing.subset import copy_corpus, shuffle_lines
from fairseq_aggmtl.storage.data import (
    CORPORA,
    Corpus,
    CorpusRecord,
    DataDirectory,
    check_name,
    name_corpus,
)
from fairseq_aggmtl.storage.manifest import (
    DATA_MANIFEST,
    RUN_MANIFEST,
    write_record,
    write_tokenizer,
)
from fairseq_aggmtl.storage.origin import Origin, is_made_from, write_origin
from fairseq_aggmtl.utils.atomic import check_path_unused, write_directory_atomically
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.workflow.fingerprints import compute_path_digest

DATA_NAME = "data"  # in the work directory, beside these
_RUN_NAMES = ("back-translator", "fine-tuned", "model")
_MAX_GENERAL_DEV_LINES = 1000
_INCOMPLETE_MARKER = ".incomplete"


def create_data_directory(
    model: GeneralModel,
    general: DataDirectory,
    work: Path,
    *,
    corpus: Path,
    mono: Sequence[Path],
    style: str,
) -> None:
    """Create WORK/data, with the model's tokenizer and a sample of its dev set.

    The keyword parameters are only recorded, so that another command's directory is refused.
    """
    check_name(style, "style")
    output = work / DATA_NAME
    for path in (model.checkpoint.parent, general.path):
        _check_separate(work, path)
    training_corpora = model.select_training_corpora(general)
    origin = Origin(
        {
            "RUN": compute_files_digest([model.checkpoint]),
            "DATA": [each.record.digest for each in training_corpora],
            "CORPUS": _compute_input_digest(corpus, work),
            "--mono": [_compute_input_digest(path, work) for path in mono],
            "--style": style,
        }
    )
    if (output / _INCOMPLETE_MARKER).exists() and not any((output / CORPORA).glob(f"{DOMAIN}*")):
        shutil.rmtree(output)  # CORPUS was refused, and may have been corrected since
    if is_made_from(output, origin):
        return
    for name in _RUN_NAMES:
        check_path_unused(work / name)
    tokenizer = model.metadata.tokenizer
    with write_directory_atomically(output) as directory:
        for lang, dev in _select_general_dev(model, general).items():
            name, split = name_corpus(GENERAL_DEV, lang, is_split=len(tokenizer.languages) > 1)
            lines = shuffle_lines(dev)[:_MAX_GENERAL_DEV_LINES]
            record = CorpusRecord("test", split=split, task_sources=dev.record.task_sources)
            path = directory / CORPORA / name
            copy_corpus(dev, lines, record, general.tokenizer, tokenizer, path)
        write_tokenizer(directory, tokenizer)
        write_origin(directory, origin)
        write_record(directory / DATA_MANIFEST, {})
        (directory / _INCOMPLETE_MARKER).touch()


def add_general_pairs(
    samples: Sequence[GeneralSample], general: DataDirectory, adapted: DataDirectory
) -> None:
    """Add ``samples`` to ``adapted``, in its extended vocabulary."""
    tokenizers = general.tokenizer, adapted.tokenizer
    for sample in samples:
        if sample.name not in adapted.corpora:
            lines = shuffle_lines(sample.source)[sample.positions]
            task_sources = sample.source.record.task_sources
            record = CorpusRecord("train", style=sample.style, task_sources=task_sources)
            with write_directory_atomically(adapted.path / CORPORA / sample.name) as directory:
                copy_corpus(sample.source, lines, record, *tokenizers, directory)
    (adapted.path / _INCOMPLETE_MARKER).unlink(missing_ok=True)


def select_split(data: DataDirectory, name: str) -> list[Corpus]:
    """``DataDirectory.select_corpora``, but empty if there is none."""
    return [each for each in data.corpora.values() if name in (each.name, each.record.split)]


def _select_general_dev(model: GeneralModel, general: DataDirectory) -> dict[str, Corpus]:
    """By language. It is empty if the run was trained without a dev set."""
    valid_subset = model.config.settings["valid_subset"].split(",")[0]
    corpora = select_split(general, GENERAL_DEV) or select_split(general, valid_subset)
    return {lang: each for lang in model.languages for each in corpora if lang in each.prefixes}


def _check_separate(work: Path, path: Path) -> None:
    """``path`` is an input, which must not change."""
    outputs = [(work / name).resolve() for name in (DATA_NAME, *_RUN_NAMES)]
    is_managed = any((path / name).exists() for name in (DATA_MANIFEST, RUN_MANIFEST))
    if any(
        path.resolve().is_relative_to(each) or (is_managed and each.is_relative_to(path.resolve()))
        for each in outputs
    ):
        raise UserError(f"--work {work} would write into {path}; choose another directory")


def _compute_input_digest(path: Path, work: Path) -> str:
    if digest := compute_path_digest(str(path), exclude=work):
        return digest
    raise UserError(f"{path} does not exist, and no file has that prefix")
