"""The ``aggmtl`` command: argument parsing and printing only."""
