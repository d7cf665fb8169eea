"""What a run keeps in its folder in the ledger."""

import json

from tests.support.dispatch import table_text
from tests.support.provider import (
    BACKUP,
    ENGINEER,
    Raw,
    Says,
    envelope,
)
from tests.support.terminal import SCORER, costing


def test_a_fallback_is_logged_and_reported(terminal, provider):
    terminal.routes.write_text(table_text(engineer=(ENGINEER, BACKUP)))
    provider.script(ENGINEER, Raw(404))
    provider.script(BACKUP, Says(costing(50)))
    result = terminal.run()
    folder = terminal.ledger / "runs" / result.json["run_id"]
    events = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    [failed] = [event for event in events if event["event"] == "attempt failed"]
    assert failed["run"] == result.json["run_id"]
    assert failed["role"] == "engineer"
    assert failed["link"] == f"openrouter:{ENGINEER}"
    assert failed["attempt"] == 1
    assert "HTTP 404" in result.err
    assert "HTTP 404" in (folder / "report.txt").read_text()
    report = json.loads((folder / "report.json").read_text())
    assert report["promotions"][0]["author"] == f"openrouter:{BACKUP}"


def test_a_tasks_own_contract_is_the_system_prompt(terminal, provider):
    (terminal.task / "agents").mkdir()
    (terminal.task / "agents/engineer.md").write_text("---\nmode: write\n---\nBe terse.\n")
    provider.script(ENGINEER, envelope("abstain"))
    run_folder = terminal.ledger / "runs" / terminal.run().json["run_id"]
    assert provider.requests[0]["messages"][0] == {"role": "system", "content": "Be terse."}
    assert "Be terse." in (run_folder / "agents/engineer.md").read_text()
    assert (run_folder / "routes.toml").read_text() == terminal.routes.read_text()
    assert (run_folder / "task/score.py").read_text() == SCORER
