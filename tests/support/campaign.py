"""A ledger with a little of everything in it, made by real runs. Every private field has a marker."""

from contextlib import contextmanager

from tests.support.dispatch import table_text
from tests.support.provider import BACKUP, ENGINEER, FALSIFIER, Raw, Says, envelope
from tests.support.terminal import costing, write_task

MARKER = "PRIVATE"
HOSTILE = (
    f"<script>alert(1)</script><img src=x onerror=alert(2)> [a](http://x.test) | ``` \x1b[2J\x9b {MARKER}"
)
FORMULA = "=1+A1"


def run_campaign(terminal, provider):
    """Two runs, the second of which fails closed, and a rehearsal."""
    terminal.task = write_task(terminal.home / f"{MARKER} task")
    terminal.change("task.toml", "Lower the cost.", f"{MARKER} goal")
    terminal.change("score.py", '"size"', repr(HOSTILE))
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP), reviewer=(FORMULA,)))
    quoted = [
        {"kind": "file", "ref": "program.py", "text": "COST ="},
        {"kind": "source", "ref": HOSTILE, "text": HOSTILE},
    ]
    gain = costing(f"90 # {HOSTILE}") | {"why": HOSTILE, "evidence": quoted}
    refusal = Raw(404, {"error": {"message": HOSTILE}})
    provider.script(ENGINEER, f"Not JSON. {HOSTILE}", gain, costing(95), costing(1, "n"), refusal)
    provider.script(BACKUP, Says(costing(80), reports=("tokens",)), refusal)
    provider.script(FALSIFIER, envelope("survive", why=HOSTILE))
    provider.script(FORMULA, Says(envelope("approve", why=HOSTILE), output_tokens=900))
    runs = [terminal.run("--no-sandbox", generations=generations).json["run_id"] for generations in (3, 2)]
    assert terminal.fates == ["promoted", "not_better", "invalid", "promoted", "unfinished"]
    return [*runs, terminal.run("--no-sandbox", "--rehearse").json["run_id"]]


@contextmanager
def dashboard(terminal, *extra, port=0):
    with terminal.start("dashboard", "--port", port, *extra) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
