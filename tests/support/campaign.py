"""A ledger with a little of everything in it, made by real runs, and a dashboard to serve it.

Every private field holds `MARKER`, so a test can check that none reaches the public view.
"""

from contextlib import contextmanager

from tests.support.dispatch import table_text
from tests.support.provider import ABSTAIN, BACKUP, ENGINEER, FALSIFIER, Raw, Says, envelope
from tests.support.terminal import costing, write_task

MARKER = "PRIVATE"
HOSTILE = (
    f"<script>alert(1)</script><img src=x onerror=alert(2)> [a](http://x.test) | ``` \x1b[2J\x9b {MARKER}"
)
"""Text that would act as markup in HTML, in Markdown or on a terminal, if it were not escaped."""
FORMULA = "=1+A1"
"""A model's name that a spreadsheet would run."""


def run_campaign(terminal, provider):
    """Make two runs, the second of which fails closed, and then a rehearsal. Returns their three ids."""
    terminal.task = write_task(terminal.home / f"{MARKER} task")
    terminal.change("task.toml", "Lower the cost.", f"{MARKER} goal")
    terminal.change("score.py", '"size"', repr(HOSTILE))
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP), reviewer=(FORMULA,)))
    evidence = [
        {"kind": "file", "ref": "program.py", "text": "COST ="},
        {"kind": "source", "ref": HOSTILE, "text": HOSTILE},
    ]
    first_gain = costing(f"90 # {HOSTILE}") | {"why": HOSTILE, "evidence": evidence}
    refusal = Raw(404, {"error": {"message": HOSTILE}})
    provider.script(
        ENGINEER, f"Not JSON. {HOSTILE}", first_gain, costing(95), costing(1, "n"), ABSTAIN, refusal
    )
    provider.script(BACKUP, Says(costing(80), reports=("tokens",)), refusal)
    provider.script(FALSIFIER, envelope("survive", why=HOSTILE))
    provider.script(FORMULA, Says(envelope("approve", why=HOSTILE), output_tokens=900))

    completed = terminal.run("--no-sandbox", generations=3)
    failed = terminal.run("--no-sandbox", generations=2)
    assert terminal.fates == ["promoted", "not_better", "invalid", "promoted", "unfinished"]
    rehearsed = terminal.run("--no-sandbox", "--rehearse")
    return [result.json["run_id"] for result in (completed, failed, rehearsed)]


@contextmanager
def dashboard(terminal, *extra, port=0):
    """Run `harness dashboard` for the length of a block, and yield the address that it prints."""
    with terminal.start("dashboard", "--port", port, *extra) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
