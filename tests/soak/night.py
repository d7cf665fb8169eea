"""Plays one night: `python -m tests.soak.night SEED TASK BUDGET FILE`.

It runs the real command, with the default table and no other flag, in the same process as the server, so
that they share one compressed clock. What the server saw is written to FILE as JSON.
"""

import json
import os
import re
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path
from random import Random

from tests.soak.clock import CompressedClock


def main(seed, task, budget, file):
    clock = CompressedClock()
    clock.install()

    # Imported only now, so that they take up the clock.
    from harness.cli.app import main as harness
    from harness.paths import SHIPPED
    from tests.soak.server import NightServer
    from tests.support.dispatch import query

    def ledger_total():
        sql = "SELECT spent_nanos + held_nanos FROM caps WHERE id LIKE 'run:%'"
        return Decimal(query(Path(os.environ["HARNESS_LEDGER"]), sql)[0][0]) / 10**9

    model_names = set(re.findall(r'"openrouter:([^"]+)"', (SHIPPED / "routes/default.toml").read_text()))
    server = NightServer(Random(int(seed)), clock, sorted(model_names), ledger_total)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["OPENROUTER_BASE_URL"] = server.url
    sys.argv = ["harness", "run", task, "--budget", budget, "--json"]
    started_at = time.time()
    try:
        harness()
    finally:
        seen = {
            "hours": (time.time() - started_at) / 3600,
            "episodes": [episode.kind for episode in server.episodes.played],
            "bill": str(server.bill),
            "worst_shortfall": str(server.worst_shortfall),
            "gains": server.models.gains,
            "requests_into_silence": server.requests_into_silence,
        }
        Path(file).write_text(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
