"""Pair roles on links with tools."""

import shutil

import pytest

from harness.paths import SHIPPED
from tests.pair.helpers import implement, prompts_to
from tests.support.formats import Tool, tool_results
from tests.support.pairing import everything_in, implemented, judged
from tests.support.provider import Says

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def resume(terminal, *extra):
    return terminal.harness("jobs", "resume", *extra, "--json", cwd=terminal.project)


def test_an_unfinished_round_is_no_success_and_the_next_goes_on_from_its_files(terminal, provider):
    routes = terminal.routes.read_text()
    terminal.routes.write_text(routes.replace("[routes.implementer]", "[routes.implementer]\nmax_turns = 2"))
    provider.script_turns(
        "acme/implementer",
        Tool("edit", {"path": "sub.py", "old": "", "new": "half = 1\n"}),
        Tool("read", {"path": "sum.py"}),
        [Tool("edit", {"path": "sub.py", "old": "half", "new": "whole"}), Tool("finish", implemented())],
    )
    provider.script_turns(
        "acme/implementation-reviewer",
        Tool("run", {"command": "cat sub.py; rm sum.py"}),
        Tool("finish", judged()),
    )
    before = everything_in(terminal)
    first = implement(terminal, "--rounds", 1)
    assert first.code == 4
    assert first.json["verdict"] == "unfinished"
    assert "used all its turns" in first.json["error"]
    assert everything_in(terminal) == before
    assert "sub.py" in terminal.harness("apply", first.json["run_id"]).out

    terminal.routes.write_text(routes)  # more turns do not reopen the first round
    assert resume(terminal, "--rounds", 2).json["changed"] == ["sub.py"]
    assert (terminal.project / "sub.py").read_text() == "whole = 1\n"
    assert (terminal.project / "sum.py").exists()
    opening, _, later_round = prompts_to(provider, "implementer")
    assert "draft.txt" in opening
    assert "my own note" not in opening
    assert "cut short" in later_round
    assert "whole = 1" in tool_results(provider.requests[-1])[0]
    assert terminal.spent == provider.bill


def test_answers_that_were_paid_for_before_the_contracts_spoke_of_tools_still_stand(terminal, provider):
    folder = terminal.project / "agents"
    for name in ("agents", "routes", "ledger"):  # which make the project a workspace
        (terminal.project / name).mkdir()
    for role in ("implementer", "implementation-reviewer"):
        old_text, heading, _ = (SHIPPED / f"agents/{role}.md").read_text().partition("\n# With tools")
        assert heading
        (folder / f"{role}.md").write_text(old_text)
    provider.script("acme/implementation-reviewer", judged("Not yet."))
    implement(terminal, "--rounds", 1)
    assert "# With tools" not in str(provider.requests)
    shutil.rmtree(folder)
    assert resume(terminal).json["verdict"] == "unacceptable"
    assert len(provider.requests) == 2


def test_a_reviewer_that_ran_out_of_money_goes_on_with_a_larger_budget(terminal, provider):
    costly_turn = Says(Tool("read", {"path": "sum.py"}), output_tokens=8000)
    provider.script_turns("acme/implementer", Tool("finish", implemented(("sub.py", "", "x = 1\n"))))
    provider.script_turns("acme/implementation-reviewer", *[costly_turn] * 6, Tool("finish", judged()))
    assert "ran out of money" in implement(terminal, "--budget", 1).json["error"]
    assert "ran out of money" in resume(terminal).json["error"]
    assert resume(terminal, "--budget", 10).code == 0
    assert len(provider.sent_to("acme/implementation-reviewer")) == 7


def test_an_implementer_that_only_talks_of_its_edits_does_not_lose_them(terminal, provider):
    edit = Tool("edit", {"path": "sub.py", "old": "", "new": "x = 1\n"})
    provider.script_turns("acme/implementer", edit, "All done!", "Really.", Tool("finish", implemented()))
    provider.script_turns("acme/implementation-reviewer", Tool("finish", judged()))
    assert implement(terminal).json["changed"] == ["sub.py"]


def test_a_deletion_that_is_only_in_the_envelope_is_not_dropped_in_silence(terminal, provider):
    edit = Tool("edit", {"path": "sub.py", "old": "", "new": "x = 1\n"})
    done = Tool("finish", implemented(deleted=["old.txt"]))
    provider.script_turns("acme/implementer", edit, done, [Tool("run", {"command": "rm old.txt"}), done])
    provider.script_turns("acme/implementation-reviewer", Tool("finish", judged()))
    assert implement(terminal).json["changed"] == ["old.txt", "sub.py"]
    assert "old.txt is still in the copy" in tool_results(provider.sent_to("acme/implementer")[-1])[-1]


def test_an_edit_of_a_secret_file_is_refused_at_once_and_does_not_spoil_the_answer(terminal, provider):
    (terminal.project / "id_rsa").write_text("mine")
    edits = [Tool("edit", {"path": name, "old": "", "new": "x = 1\n"}) for name in ("id_rsa", "sub.py")]
    provider.script_turns("acme/implementer", edits, Tool("finish", implemented()))
    provider.script_turns("acme/implementation-reviewer", Tool("finish", judged()))
    assert implement(terminal).json["changed"] == ["sub.py"]
    assert "is not editable" in tool_results(provider.sent_to("acme/implementer")[-1])[0]
