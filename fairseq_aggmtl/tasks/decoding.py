"""The part of the task that needs no training data: dictionaries, batches and generators."""

import argparse
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from fairseq.tasks import FairseqTask
from fairseq.token_generation_constraints import pack_constraints, unpack_constraints
from torch import Tensor

from fairseq_aggmtl.batching.plan import BatchLimits
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, is_language
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.multitask.tasks import DirectedTask
from fairseq_aggmtl.preprocessing.earlier_vocabulary import restrict_data
from fairseq_aggmtl.search.directions import DirectionSelector, OptionNames, encode_member_tags
from fairseq_aggmtl.search.settings import (
    RANGES,
    DecodingConfig,
    get_max_batch_size,
)
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory
from fairseq_aggmtl.storage.fairseq_encoding import apply_encoding_flags, find_raw_text_error
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.stock_project import adapt_directory, describe_model
from fairseq_aggmtl.tasks import datasets
from fairseq_aggmtl.tasks.config import MultitaskConfig, get_global_option
from fairseq_aggmtl.tasks.dictionary import (
    DecodingDictionary,
    RawTextBPE,
    SourceDictionary,
    TaggedDictionary,
    UnscorableText,
)
from fairseq_aggmtl.tasks.generation_flags import install_validation
from fairseq_aggmtl.tasks.generator import Generator
from fairseq_aggmtl.tasks.iterator import PlannedBatches
from fairseq_aggmtl.tasks.length_limits import LengthLimits
from fairseq_aggmtl.tasks.scorer import SCORER
from fairseq_aggmtl.tasks.search_flags import (
    build_decoding_config,
    build_generation_flags,
    needs_stock_generator,
)
from fairseq_aggmtl.tasks.text_encoding import create_text_encoding, read_encoding_flags
from fairseq_aggmtl.tasks.translation_flags import accept_translation_flags
from fairseq_aggmtl.tokenization.tokenizer import EOS
from fairseq_aggmtl.training.row_mapping import plan_row_mapping
from fairseq_aggmtl.utils.errors import UserError

if TYPE_CHECKING:
    from fairseq_aggmtl.inference.interactive import InteractiveSession

logger = logging.getLogger(__name__)


class DecodingTask(FairseqTask):
    cfg: MultitaskConfig
    requires_own_checkpoints = True  # read by compat.loading

    @classmethod
    def add_args(cls, parser: argparse.ArgumentParser) -> None:
        super().add_args(parser)
        if parser.get_default("beam"):
            install_validation(parser)
        elif "--post-process" not in parser._option_string_actions:  # fairseq-train lacks it
            parser.add_argument(
                "--post-process",
                "--remove-bpe",
                nargs="?",
                const="subword_nmt",
                help="how to join the subwords of a fairseq-preprocess directory, for dev BLEU",
            )
            accept_translation_flags(parser)

    def __init__(self, cfg: MultitaskConfig, data: DataDirectory) -> None:
        super().__init__(cfg)
        RANGES["beam"].check_value(cfg.eval_beam, "--eval-beam")
        self._encoding_flags = read_encoding_flags(cfg)
        self.data = replace(data, tokenizer=apply_encoding_flags(data, self._encoding_flags))
        self.tokenizer = self.data.tokenizer
        self.text_encoding = create_text_encoding(self.tokenizer)
        # Prepares the next model for a checkpoint whose embeddings have other ids.
        self._prepare_model: Callable[[Any], None] | None = None
        self.members: list[ModelMetadata] = []  # of the checkpoints loaded for decoding, in order
        self.length_limits = LengthLimits(
            bool(get_global_option(cfg, "dataset.skip_invalid_size_inputs_valid_test"))
        )
        self._corpus_style: str | None = None
        self._direction: Direction | None = None
        self.input_line_count = 0
        self._input_sources: dict[tuple[int, ...], str] = {}  # of fairseq-interactive's buffer
        self._generation: tuple[Sequence[Any], Any] = ((), None)  # build_generator's arguments
        self._session: InteractiveSession | None = None  # fairseq-interactive's text processing

    # The dictionaries hold lambdas, not bound methods, so that copying a model leaves the task out.
    @functools.cached_property
    def target_dictionary(self) -> DecodingDictionary:
        return DecodingDictionary(
            TaggedDictionary(self.tokenizer), lambda ids: self._decode_target(ids)
        )

    @functools.cached_property
    def source_dictionary(self) -> SourceDictionary:
        return SourceDictionary(self.target_dictionary, lambda ids: self._decode_source(ids))

    @property
    def direction(self) -> Direction:
        """The direction being decoded. Until it is set, the first that ``-s`` and ``-t`` allow."""
        return self._direction or self._selector.directions[0]

    @direction.setter
    def direction(self, direction: Direction) -> None:
        self._direction = direction

    @functools.cached_property
    def _selector(self) -> DirectionSelector:
        source, target = self.cfg.source_lang, self.cfg.target_lang
        if not target:
            example = TaskSet.from_metadata(self.members[0]).translation_directions[0]
            raise UserError(f"give the target language with -t, such as -t {example.target}")
        return DirectionSelector(self.members[0], source, target, OptionNames("-s", "-t"))

    def _decode_source(self, ids: list[int]) -> str:
        if self._session:
            return self._session.sources.popleft()
        source = self._input_sources.get(tuple(ids), self.direction.source)
        return self.text_encoding.decode_ids(ids, source)

    def _decode_target(self, ids: list[int]) -> str:
        if self._session:
            return self._session.translations.popleft()
        text = self.text_encoding.decode_ids(ids, self.direction.target)
        if reason := self.text_encoding.unknown_reason:
            text = UnscorableText(text)
            text.reason = reason
        return text

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        self.length_limits = self.length_limits.restrict_to_model(model)
        if (
            self._encoding_flags.bpe_name
            and not from_checkpoint
            and (reason := find_raw_text_error(self.tokenizer))
        ):
            logger.warning(f"the run will not translate raw text: {reason}")
        if self._prepare_model:
            self._prepare_model(model)
            self._prepare_model = None
        return model

    def _read_references(self, corpus: Corpus, lang: str) -> list[str] | None:
        """The raw references. Warns if they are missing and decoding the ids may change them."""
        references = self.text_encoding.read_references(corpus, lang)
        if not references and is_language(lang) and not self.tokenizer.is_learned:
            split = "valid" if corpus.name == "dev" else corpus.name
            logger.warning(
                f"{self.data.path} has no raw {lang} text for {corpus.name}, so BLEU is against "
                f"text rebuilt from ids; copy the reference there as {split}.{lang}.txt"
            )
        return references

    def _warn_about_unknown_style(self, corpus: Corpus, members: Sequence[ModelMetadata]) -> None:
        style = corpus.record.style
        if style and any(not TaskSet.from_metadata(each).has_style(style) for each in members):
            logger.warning(
                f"the corpus {corpus.name} has the style {style!r}, which the model was not "
                "trained on; using the model's default style"
            )

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        member = self.adopt_checkpoint(state_dict)
        member.check_dictionary(self.tokenizer, self.data.path)
        self.members.append(member)

    def adopt_checkpoint(
        self, task_state: Mapping[str, Any], *, is_fine_tuning: bool = False
    ) -> ModelMetadata:
        """Aligns the data directory with the first checkpoint. This precedes ``build_model``.

        Returns the metadata that the checkpoint has once its weights are loaded.
        """
        model = describe_model(task_state, self.cfg.ja_dict)
        if not self.members and isinstance(self.data, FairseqDirectory):
            flags = self._encoding_flags
            self._replace_data(adapt_directory(self.data, model, flags, may_extend=is_fine_tuning))
        elif not (self.members or is_fine_tuning) and isinstance(model, ModelMetadata):
            self._replace_data(restrict_data(self.data, model.tokenizer))
        metadata, self._prepare_model = plan_row_mapping(model, self.data, is_fine_tuning)
        return metadata

    def _replace_data(self, data: DataDirectory) -> None:
        if data is self.data:
            return
        self.data, self.tokenizer = data, data.tokenizer
        self.text_encoding = create_text_encoding(self.tokenizer)
        # In place, since fairseq's commands already hold both dictionaries.
        symbols = vars(TaggedDictionary(self.tokenizer))
        for dictionary in (self.target_dictionary, self.source_dictionary):
            dictionary.__dict__.update(symbols)

    def has_sharded_data(self, split: str) -> bool:
        return False

    def _select_corpus_direction(self, split: str) -> Direction:
        """Without ``-s``, the only possible source that ``split`` has, or else the stemmed one."""
        streams = {name for corpus in self.data.select_corpora(split) for name in corpus.prefixes}
        directions = {each.source: each for each in self._selector.directions}
        sources = [source for source in directions if source in streams]
        if not sources:
            raise UserError(f"the corpus {split} has no {' or '.join(directions)} side to decode")
        if len(sources) > 1 and STEMMED_LANGUAGE not in sources:
            raise UserError(
                f"the corpus {split} has {' and '.join(sources)}; give the source language with -s"
            )
        return directions[STEMMED_LANGUAGE if len(sources) > 1 else sources[0]]

    def _build_decoding_set(self, split: str) -> datasets.PlannedDataset:
        self.direction = direction = self._select_corpus_direction(split)
        parts = [
            each for each in self.data.select_corpora(split) if direction.source in each.prefixes
        ]
        corpus = max(parts, key=lambda each: direction.target in each.prefixes)
        target = (
            corpus.get_stream(direction.target) if direction.target in corpus.prefixes else None
        )
        is_scoring = get_global_option(self.cfg, "generation.score_reference")
        if not target and (is_scoring or get_global_option(self.cfg, "generation.prefix_size")):
            raise UserError(
                f"--score-reference and --prefix-size require references, but the corpus "
                f"{corpus.name} has no {direction.target} side"
            )
        indices = self.length_limits.select_corpus_indices(
            corpus, [direction.source], [direction.target] * bool(is_scoring)
        )
        # fairseq-generate takes --num-shards but does not pass it on.
        indices = indices[indices % self.cfg.num_shards == self.cfg.shard_id]
        if not len(indices):
            raise UserError(
                f"--shard-id {self.cfg.shard_id} of --num-shards {self.cfg.num_shards} is empty; "
                "shards count from 0"
            )
        if not self.cfg.style:
            self._corpus_style = corpus.record.style
            self._warn_about_unknown_style(corpus, self.members)
        references = None
        if reason := self.text_encoding.unknown_reason:
            if (scorer := get_global_option(self.cfg, "scoring._name")) != SCORER:
                raise UserError(f"--scoring {scorer} requires raw text, but {reason}")
        elif target:
            references = self._read_references(corpus, direction.target)
        source = corpus.get_stream(direction.source)
        lengths = np.maximum(source.sizes, target.sizes) if target and is_scoring else source.sizes
        return datasets.DecodingSet(source, target, indices, lengths, references)

    def get_batch_iterator(
        self,
        dataset: datasets.PlannedDataset,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        max_positions: Any = None,
        *,
        seed: int = 1,
        num_shards: int = 1,
        shard_id: int = 0,
        epoch: int = 1,
        **_: Any,
    ) -> PlannedBatches:
        max_length = int(np.min(max_positions or np.iinfo(np.int32).max))
        if not isinstance(dataset, datasets.TrainingSet):
            is_dev = isinstance(dataset, datasets.DevSet)
            beam = self.cfg.eval_beam if is_dev else get_global_option(self.cfg, "generation.beam")
            max_batch_size = get_max_batch_size(beam or 1)
            max_sentences = min(max_sentences or max_batch_size, max_batch_size)

        def plan_batches(epoch: int) -> Sequence[Any]:
            update_freq = self.cfg.update_freq[min(epoch, len(self.cfg.update_freq)) - 1]
            limits = BatchLimits(max_tokens, max_sentences, update_freq * num_shards)
            return dataset.plan_batches(limits, max_length, seed=seed, epoch=epoch)

        return PlannedBatches(
            plan_batches, dataset.collater, epoch=epoch, rank=shard_id, ranks=num_shards
        )

    def create_generator(
        self,
        models: Sequence[Any],
        members: Sequence[ModelMetadata],
        task: DirectedTask,
        config: DecodingConfig,
        *,
        stock_only: bool = False,
        corpus_style: str | None = None,
    ) -> Generator:
        tags = encode_member_tags(members, task.direction, corpus_style=corpus_style)
        return self.create_tagged_generator(
            models, tags, task.target, config, stock_only=stock_only
        )

    def create_tagged_generator(
        self,
        models: Sequence[Any],
        tags: Sequence[Sequence[int]],
        target: str,
        config: DecodingConfig,
        build_stock: Callable[[], Any] | None = None,
        *,
        stock_only: bool = False,
    ) -> Generator:
        build_stock = build_stock or functools.partial(
            super().build_generator, models, build_generation_flags(config)
        )
        return Generator(
            models, tags, self.tokenizer, target, config, build_stock, stock_only=stock_only
        )

    def build_generator(self, models: Sequence[Any], args: Any, **kwargs: Any) -> Generator:
        self._generation = models, args
        directions = [self._direction] if self._direction else self._selector.directions
        tags, *other_tags = (
            encode_member_tags(self.members, direction, self.cfg.style, self._corpus_style)
            for direction in directions
        )
        if any(each != tags for each in other_tags):  # fairseq-interactive mixes them in a batch
            raise UserError("the model's tags depend on the source language; give it with -s")
        return self.create_tagged_generator(
            models,
            tags,
            self.direction.target,
            build_decoding_config(args),
            functools.partial(super().build_generator, models, args, **kwargs),
            stock_only=needs_stock_generator(args) or bool(kwargs.get("prefix_allowed_tokens_fn")),
        )

    def inference_step(
        self, generator: Any, models: Any, sample: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if self._session:
            return self._session.translate_sources()
        self.target_dictionary.references = iter(sample.get("references", ()))
        return super().inference_step(generator, models, sample, *args, **kwargs)

    def build_tokenizer(self, args: Any) -> None:
        """``text_encoding`` applies ``--tokenizer``, with each side's own language."""

    def build_bpe(self, args: Any) -> RawTextBPE:
        if not self.datasets:  # fairseq-interactive
            self.text_encoding.prepare_for_input(self.direction.source)
            self._session = self._create_session(*self._generation)
        return RawTextBPE(
            lambda text: self.text_encoding.encode_phrase(text, self.direction.target)
        )

    def _create_session(self, models: Sequence[Any], flags: Any) -> "InteractiveSession | None":
        if self.cfg.no_text_processing or not self.text_encoding.supports_text_processing(flags):
            return None
        # The task is the only hook that fairseq-interactive has, so it imports a higher layer.
        from fairseq_aggmtl.inference.interactive import InteractiveSession

        return InteractiveSession(self, models, flags, self._selector)

    def get_interactive_tokens_and_lengths(self, lines: list[str], encode_fn: Any) -> Any:
        if self._session:
            self._session.sources.extend(lines)
            return [torch.tensor([EOS])] * len(lines), [1] * len(lines)
        sources = [direction.source for direction in self._selector.select_directions(lines)]
        sentences = [
            (*self.text_encoding.encode_line(line, source), EOS)
            for line, source in zip(lines, sources, strict=True)
        ]
        self._input_sources = dict(zip(sentences, sources, strict=True))
        return list(map(torch.tensor, sentences)), list(map(len, sentences))

    def build_dataset_for_inference(
        self, src_tokens: list[Tensor], src_lengths: list[int], constraints: Tensor | None = None
    ) -> datasets.InteractiveSet:
        indices = self.length_limits.select_indices(
            "the input", np.array(src_lengths), first_line=self.input_line_count + 1
        )
        self.input_line_count += len(src_tokens)
        if constraints is not None:  # two consecutive tabs give an empty one, which fairseq rejects
            constraints = pack_constraints(
                [list(filter(len, unpack_constraints(row))) for row in constraints]
            )
        dataset_class = _SingleBatchSet if self._session else datasets.InteractiveSet
        return dataset_class(src_tokens, constraints, indices)


class _SingleBatchSet(datasets.InteractiveSet):
    def plan_batches(self, limits: BatchLimits, max_length: int, **_: Any) -> list[Any]:
        return [self._indices]
