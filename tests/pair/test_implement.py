"""Carrying out a plan, and what reaches the user's files."""

import os
import re

import pytest

from tests.pair.helpers import (
    ADDS_A_FILE,
    BREAKS_SUM,
    MENDS_SUM,
    implement,
    prompts_to,
    run_pair,
    script_roles,
)
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, MODEL, install
from tests.support.pairing import (
    CHECK,
    a_plan,
    differences,
    everything_in,
    implemented,
    judged,
    plan_review,
)
from tests.support.provider import KEY, Raw

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]

PLAN_HEADINGS = [
    "Goal",
    "Approach",
    "Files to change",
    "Steps",
    "Testing",
    "Risks and edge cases",
    "Out of scope",
]


def test_a_plan_is_revised_implemented_fails_a_check_is_fixed_and_accepted(terminal, provider):
    script_roles(
        provider,
        planner=[a_plan(), a_plan("Mind the sign.")],
        plan_reviewer=[plan_review("No sign."), plan_review()],
    )
    script_roles(
        provider,
        implementer=[BREAKS_SUM, MENDS_SUM, implemented(deleted=["old.txt"])],
        implementation_reviewer=[judged("Litter."), judged()],
    )
    before = everything_in(terminal)
    plan = run_pair(terminal, "plan", "Subtract too.", "--slot", "sub").json["plan"]
    assert re.findall("## (.*)", plan) == PLAN_HEADINGS
    result = run_pair(
        terminal, "implement", "--slot", "sub", "--check", CHECK, "--check", "touch litter"
    ).json
    assert result["verdict"] == "acceptable"
    assert result["changed"] == ["old.txt", "sum.py"]
    assert result["dirty_before"] == ["sum.py", "draft.txt"]
    assert differences(before, everything_in(terminal)) == ["old.txt", "sum.py"]
    expected = b"def add(a, b):\r\n    return a + b  # kept\r\n# my own note\r\n"
    assert (terminal.project / "sum.py").read_bytes() == expected
    assert "No sign." in prompts_to(provider, "planner")[1]
    first_prompt, second_prompt, third_prompt = prompts_to(provider, "implementer")
    assert "Mind the sign." in first_prompt
    assert "sum.py`: exited with code 1\n" in second_prompt
    assert "Litter." in third_prompt
    assert "+# my own note" not in prompts_to(provider, "implementation-reviewer")[0]
    assert "unfinished .env" not in str(provider.requests)
    assert len(result["calls"]) == 5
    assert terminal.spent == provider.bill
    assert terminal.harness("apply", result["run_id"], "--undo").code == 0
    assert everything_in(terminal) == before


@pytest.mark.parametrize(
    ("replies", "extra", "code", "cause"),
    [
        ({"implementation_reviewer": [judged("No.")]}, ["--rounds", 2], 4, "not accepted in 2 rounds"),
        ({"implementer": [BREAKS_SUM]}, ["--rounds", 1, "--check", CHECK], 4, "not accepted in 1 round"),
        (
            {"implementation_reviewer": [judged("No.") | {"decision": "acceptable"}]},
            [],
            4,
            "acceptable takes none",
        ),
        ({"implementation_reviewer": [Raw(401, {"error": {"message": "Revoked."}})]}, [], 4, "Revoked."),
        ({"implementer": [implemented((".git/hooks/pre-commit", "", "x"))]}, [], 4, "is not editable"),
        ({"implementer": [implemented(("build.log", "", "x"))]}, [], 4, "is not editable"),
        ({}, ["--budget", "0.001"], 3, "could cost"),
        ({}, ["--implementer", "opsu"], 2, "did you mean 'opus'"),
        ({}, ["--check", "pytets -q"], 2, "the check cannot start"),
        ({}, ["--resume", "--isolated"], 2, "keeps its own settings"),
        ({}, ["--effort", "great"], 2, "effort"),
    ],
)
def test_a_failure_leaves_the_repository_as_it_was(terminal, provider, replies, extra, code, cause):
    script_roles(provider, **replies)
    before = everything_in(terminal)
    result = implement(terminal, *extra)
    assert result.code == code
    assert cause in result.json["error"]
    assert everything_in(terminal) == before
    assert len(prompts_to(provider, "implementation-reviewer")) <= 2


def test_a_file_that_the_user_changes_meanwhile_is_not_overwritten(terminal, provider):
    def reviewer(_):
        (terminal.project / "sum.py").write_text("typed meanwhile")
        return judged()

    script_roles(
        provider,
        implementer=[implemented(("a.py", "", "1"), ("sum.py", "add", "plus"))],
        implementation_reviewer=[reviewer],
    )
    assert "changed since the work began: sum.py" in implement(terminal).json["error"]
    assert (terminal.project / "sum.py").read_text() == "typed meanwhile"
    assert not (terminal.project / "a.py").exists()


def test_quick_in_isolation_and_a_check_that_has_no_key(terminal):
    before = everything_in(terminal)
    result = run_pair(
        terminal, "quick", "Subtract.", "--isolated", "--check", "env; cat ~/../*/.env; true"
    ).json
    assert everything_in(terminal) == before
    assert os.path.exists(f"{result['tree']}/new/sub.py")
    assert re.search(f"{KEY}|unfinished", result["checks"][0]["output"]) is None
    terminal.harness("apply", result["run_id"])
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]


def test_a_file_that_is_withheld_for_its_key_cannot_be_written(terminal, provider):
    (terminal.project / "settings.py").write_text(KEY)
    script_roles(provider, implementer=[implemented(("settings.py", "", "gone")), ADDS_A_FILE])
    assert implement(terminal).json["changed"] == ["new/sub.py"]
    assert "is withheld" in prompts_to(provider, "implementer")[1]


def install_agent(terminal, provider, script):
    """Install a fake agent CLI that runs `script` in its copy. Returns the flag that picks it."""
    install(terminal, f"os.system({script!r})\nfinish(ask())")
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(terminal.routes.read_text() + priced(LINK))
    provider.script(MODEL, implemented())
    return ("--implementer", LINK)


def test_what_an_agent_did_that_cannot_be_taken_is_told_to_the_reviewer_and_the_user(terminal, provider):
    script = (
        r"echo x > new.txt; printf '\0' > logo.png; ln -sf sum.py draft.txt; chmod +x old.txt; touch a.log"
    )
    agent = install_agent(terminal, provider, script)
    result = implement(terminal, *agent, "--isolated").json
    dropped = {"draft.txt": "link", "logo.png": "binary", "old.txt": "mode"}
    assert result["changed"] == ["new.txt"]
    assert result["not_taken"] == dropped
    assert "logo.png (not text)" in prompts_to(provider, "implementation-reviewer")[0]
    plain = ("implement", "--plan", terminal.home / "plan.md", *agent, "--routes", terminal.routes)
    assert re.search(r"Not taken +draft.txt", terminal.harness(*plain, cwd=terminal.project).out)
    assert (terminal.project / "draft.txt").read_text() == "unfinished draft.txt"


def test_what_a_later_round_makes_good_is_no_longer_listed(terminal, provider):
    first = r"echo '#!/bin/sh' > go; printf '\0' | tee data > logo.png"
    second = "chmod +x go; echo text > data"
    agent = install_agent(terminal, provider, f"if [ -e go ]; then {second}; else {first}; fi")
    script_roles(provider, implementation_reviewer=[judged("Not yet."), judged()])
    result = implement(terminal, *agent).json
    assert result["changed"] == ["data", "go"]
    assert result["not_taken"] == {"logo.png": "binary"}
    assert os.access(terminal.project / "go", os.X_OK)


def test_an_agent_continues_its_session_in_a_later_round_and_is_told_only_what_is_new(terminal, provider):
    agent = install_agent(terminal, provider, "true")
    program = (
        "os.system('echo x >> $HOME/rounds; cp $HOME/rounds rounds.txt')\n"
        "finish(ask(system=' '.join(sys.argv) + sys.stdin.read()), session_id='s1')"
    )
    install(terminal, program)
    script_roles(provider, implementation_reviewer=[judged("Not yet."), judged()])
    assert implement(terminal, *agent).code == 0
    first, second = (request["system"] for request in provider.sent_to(MODEL))
    assert "--resume" not in first
    assert "--resume=s1" in second
    assert "Not yet." in second
    assert "Add sub." not in second
    assert (terminal.project / "rounds.txt").read_text() == "x\nx\n"


def test_a_role_may_add_a_file_with_a_name_like_a_secrets(terminal, provider):
    script_roles(provider, implementer=[implemented(("k8s/secret.yaml", "", "kind: Secret"))])
    assert implement(terminal).json["changed"] == ["k8s/secret.yaml"]
