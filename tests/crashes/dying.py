"""`dying.py N before|after python -m harness ...` is harness, killed at its Nth write to the ledger."""

import os
import runpy
import signal
import sqlite3
import sys
from functools import partial
from itertools import count

fatal = int(sys.argv[1])
when = sys.argv[2]
writes = count(1)


class Dying(sqlite3.Connection):
    def __enter__(self):
        self.changes_before = self.total_changes
        return super().__enter__()

    def __exit__(self, *error):
        dies = self.total_changes != self.changes_before and next(writes) == fatal
        if not (dies and when == "before"):
            super().__exit__(*error)
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)


sqlite3.connect = partial(sqlite3.connect, factory=Dying)
sys.argv = sys.argv[5:]
runpy.run_module("harness", run_name="__main__")
