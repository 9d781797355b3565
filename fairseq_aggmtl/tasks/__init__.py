"""Registers the task, models, criterion and optimizer with fairseq, when it is imported."""

from fairseq_aggmtl.compat import arguments, loading
from fairseq_aggmtl.tasks import multitask, scorer
from fairseq_aggmtl.training import muon, schedule
from fairseq_aggmtl.training.arguments import add_plugin_help, parse_training_arguments

__all__ = ["multitask", "muon", "schedule", "scorer"]

arguments.install_patch(parse_training_arguments, add_plugin_help)
loading.install_patch()
