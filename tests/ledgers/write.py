"""Writes the sample of the current format. Run it once, when a format is added; a sample is never rewritten.

bwrap --dev-bind / / --tmpfs /srv .venv/bin/python -m tests.ledgers.write /srv
"""

import json
import os
import sys
import tarfile
from pathlib import Path

from harness.ledger.schema import MIGRATIONS
from tests.campaign import run_campaign
from tests.desk import table_text
from tests.pairing import a_plan, implemented, judged, make_repository, plan_review
from tests.provider import ENGINEER, FALSIFIER, REVIEWER, Provider, Raw, envelope
from tests.user import TASK, User, costing, write_task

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


def fill(user, provider):
    """Gives the id of a run that stopped before its reviewer."""
    run_campaign(user, provider)
    for role, reply in OTHERS.items():
        provider.script(f"acme/{role}", reply)
    user.routes.write_text(
        table_text(extra="".join(f'[routes.{r}]\nchain = ["openrouter:acme/{r}"]\n' for r in OTHERS))
    )
    user.task = write_task(user.home / "gated", **{"task.toml": TASK + GATED})
    provider.script(ENGINEER, costing(70, "n + n + (n == 99)"), costing(60))
    provider.script(FALSIFIER, envelope("kill", cases=["99"]), envelope("survive"))
    assert user.run(generations=2).code == 5
    make_repository(user)
    user.write_keys()
    provider.script(ENGINEER, envelope("abstain"))
    user.task = write_task(user.home / "scheduled")
    for command in (
        ("budget", "set", 40, "--per", "day"),
        ("steer", "Try shifts.", "--task", user.task),
        ("config", "code-reviewer", "opus"),
        ("delegate", "review", "Is it safe?", "--routes", user.routes),
        ("quick", "Add a file.", "--routes", user.routes),
        user.schedule("run", "--ticks", 1, "--env-file", user.home / ".env"),
    ):
        assert user.harness(*command, cwd=user.project).code == 0
    user.task = write_task(user.home / "stopped")
    user.routes.write_text(table_text())
    provider.script(ENGINEER, costing(50))
    provider.script(REVIEWER, Raw(404))
    return user.run().json["run_id"]


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    sample = Path(__file__).with_name(f"format-{len(MIGRATIONS)}")
    with Provider() as server:
        stopped = fill(user := User(Path(sys.argv[1]), server), server)
    runs = [run_id for (run_id,) in user.query("SELECT id FROM runs")]
    facts = {
        "bill": str(server.bill),
        "stopped": stopped,
        "reports": {run_id: user.harness("report", run_id, "--json").json for run_id in runs},
    }
    os.mkdir(sample)
    (sample / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with tarfile.open(sample / "ledger.tar.xz", "w:xz") as archive:
        archive.add(user.ledger, "ledger", filter=anonymous)
