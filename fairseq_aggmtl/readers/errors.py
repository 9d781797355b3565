"""The errors of a reader that its callers handle."""

from fairseq_aggmtl.utils.errors import UserError


class NoColumnsError(UserError):
    """A table's columns for the requested languages are missing or ambiguous."""


class MissingLanguageError(NoColumnsError):
    """A corpus has no file, column or unit for a requested language."""
