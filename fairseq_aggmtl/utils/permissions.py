"""Distinguishes an inaccessible path from a missing one, which ``Path.exists`` does not."""

import os
from pathlib import Path

from fairseq_aggmtl.utils.errors import UserError


def check_read_permission(path: Path) -> None:
    for each in (*reversed(path.parents), path):
        mode = (os.X_OK if each.is_dir() else 0) | (os.R_OK if each == path else 0)
        if each.exists() and not os.access(each, mode):
            raise UserError(f"{each} cannot be read: Permission denied")
