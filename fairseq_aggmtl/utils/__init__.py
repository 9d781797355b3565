"""Errors, progress, atomic writes, record schemas and process pools."""
