"""Data, run and export directories, and their stored formats."""
