"""Python imports this at start-up in every process that has its directory in PYTHONPATH."""

import os
import sys

if os.path.basename(sys.argv[0]).startswith(("aggmtl", "fairseq-")):
    from client import delegate_process

    delegate_process(sys.argv)
