"""Writes the sample of the current format. Run it once, when a format is added; a sample is never rewritten.

bwrap --dev-bind / / --tmpfs /srv .venv/bin/python -m tests.ledgers.write /srv
"""

import json
import os
import sys
import tarfile
from pathlib import Path

from harness.ledger.schema import MIGRATIONS
from tests.support.campaign import run_campaign
from tests.support.dispatch import table_text
from tests.support.formats import Tool
from tests.support.pairing import a_plan, implemented, judged, make_repository, plan_review
from tests.support.provider import BACKUP, ENGINEER, FALSIFIER, REVIEWER, Provider, Raw, envelope, finish
from tests.support.terminal import TASK, Terminal, costing, write_task

GATED = (
    """[costly.gpu]\ncommand = ["echo", '{"valid": true, "score": 1}']\nprice_usd = 1\napproval = true\n"""
)
OTHERS = {
    "dissector": envelope("direct", lessons=["Less is more."], directions=["Go north."]),
    "review": "It is safe.",
    "planner": a_plan(),
    "plan-reviewer": plan_review(),
    "implementer": implemented(("new.py", "", "x = 1\n")),
    "implementation-reviewer": judged(),
}


def fill(terminal, provider):
    """Gives the id of a run that stopped before its reviewer."""
    run_campaign(terminal, provider)
    for role, reply in OTHERS.items():
        provider.script(f"acme/{role}", reply)
    terminal.routes.write_text(
        table_text(extra="".join(f'[routes.{r}]\nchain = ["openrouter:acme/{r}"]\n' for r in OTHERS))
    )
    terminal.task = write_task(terminal.home / "gated", **{"task.toml": TASK + GATED})
    provider.script(ENGINEER, costing(70, "n + n + (n == 99)"), costing(60))
    provider.script(FALSIFIER, envelope("kill", cases=["99"]), envelope("survive", generator="print(6)"))
    assert terminal.run(generations=2).code == 5
    terminal.task = write_task(terminal.home / "tools")
    terminal.routes.write_text(terminal.routes.read_text().replace(ENGINEER, BACKUP))
    edit = Tool("edit", {"path": "program.py", "old": "COST = 100", "new": "COST = 85"})
    look = [Tool("read", {"path": "program.py"}), Tool("run", {"command": "seq 2000"})]
    provider.script_turns(BACKUP, look, [edit, Tool("evaluate", {})], finish("propose"))
    assert terminal.run().json["best_score"] == 85
    terminal.routes.write_text(terminal.routes.read_text().replace(BACKUP, ENGINEER))
    make_repository(terminal)
    terminal.write_keys()
    provider.script(ENGINEER, envelope("abstain"))
    terminal.task = write_task(terminal.home / "scheduled")
    for command in (
        ("budget", "set", 40, "--per", "day"),
        ("steer", "Try shifts.", "--task", terminal.task),
        ("config", "code-reviewer", "opus"),
        ("delegate", "review", "Is it safe?", "--routes", terminal.routes),
        ("quick", "Add a file.", "--routes", terminal.routes),
        terminal.schedule("run", "--ticks", 1, "--env-file", terminal.home / ".env"),
    ):
        assert terminal.harness(*command, cwd=terminal.project).code == 0
    terminal.task = write_task(terminal.home / "stopped")
    terminal.routes.write_text(table_text())
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, Raw(401))
    return terminal.run().json["run_id"]


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    sample = Path(__file__).with_name(f"format-{len(MIGRATIONS)}")
    with Provider() as server:
        stopped = fill(terminal := Terminal(Path(sys.argv[1]), server), server)
    runs = [run_id for (run_id,) in terminal.query("SELECT id FROM runs")]
    facts = {
        "bill": str(server.bill),
        "stopped": stopped,
        "reports": {run_id: terminal.harness("report", run_id, "--json").json for run_id in runs},
    }
    os.mkdir(sample)
    (sample / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with tarfile.open(sample / "ledger.tar.xz", "w:xz") as archive:
        archive.add(terminal.ledger, "ledger", filter=anonymous)
