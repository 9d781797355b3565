"""Validating, filtering and writing corpora."""
