"""The model that is adapted, and the text that it was trained on."""

from dataclasses import dataclass
from pathlib import Path

from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.readers.language_detection import detect_text_language
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.run import ModelMetadata, find_checkpoint
from fairseq_aggmtl.storage.training_config import TrainingConfig
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.permissions import check_read_permission


@dataclass(frozen=True)
class GeneralModel:
    checkpoint: Path
    metadata: ModelMetadata
    config: TrainingConfig
    final_dropout: float  # the rate at which the checkpoint was last trained

    @classmethod
    def load(cls, run: Path) -> "GeneralModel":
        """``run`` is a run directory or a checkpoint."""
        check_read_permission(run)
        checkpoint = find_checkpoint(run, None)
        import_fairseq()  # only now, so that --help needs no torch
        import fairseq_aggmtl.tasks  # noqa: F401 (registers the architectures)
        from fairseq_aggmtl.compat.loading import load_checkpoint
        from fairseq_aggmtl.training.dropout_schedule import DropoutSchedule

        state = load_checkpoint(checkpoint)
        metadata = ModelMetadata.from_state(state["task_state"])
        config = TrainingConfig.from_checkpoint(state)
        dropout = config.settings["dropout"]
        if config.settings.get("rising_dropout"):
            completed_epochs = state["extra_state"]["train_iterator"]["epoch"] - 1
            dropout = DropoutSchedule(1, dropout).compute_rate(completed_epochs)
        return cls(checkpoint, metadata, config, dropout)

    @property
    def task_set(self) -> TaskSet:
        return TaskSet.from_metadata(self.metadata)

    @property
    def languages(self) -> list[str]:
        """Those that it translates, beside the stemmed one."""
        streams = (name for each in self.task_set.translation_directions for name in each)
        return [name for name in dict.fromkeys(streams) if name != STEMMED_LANGUAGE]

    def select_training_corpora(self, data: DataDirectory) -> list[Corpus]:
        """The real parallel corpora of ``data`` that the model was trained on."""
        self.metadata.check_extended_dictionary(data.tokenizer, data.path)
        trained = self.metadata.record.corpora
        corpora = [
            corpus
            for corpus in data.select_by_role("train")
            if trained.get(corpus.name) == corpus.record.digest
        ]
        for lang in self.languages:
            if not any(lang in corpus.prefixes for corpus in corpora):
                raise UserError(
                    f"{data.path} has none of the {lang} pairs that {self.checkpoint} was trained "
                    f"on ({', '.join(trained)}); give that run's own data directory"
                )
        return corpora

    def list_back_translations(self, mono: Path, encodings: list[str]) -> list[Direction]:
        """The directions in which to translate ``mono``, so that it trains their reverses."""
        directions = self.task_set.translation_directions
        lang = detect_text_language(mono, [STEMMED_LANGUAGE, *self.languages], encodings)
        usable = [each for each in directions if each.source == lang and each[::-1] in directions]
        if not usable:
            raise UserError(
                f"{mono} is in {lang}, and back-translation needs a model that translates both "
                f"from and into {lang}, but {self.checkpoint} knows "
                f"{', '.join(map(str, directions))}; leave out --mono"
            )
        return usable
