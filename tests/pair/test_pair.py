"""Work on a repository, over HTTP links. tests/clis has the same with real agents."""

import os
import re
import time
import venv
from decimal import Decimal

import pytest

from harness.contracts.envelopes.pair import PAIR_ENVELOPES
from tests.support.dispatch import priced, vendors_at
from tests.support.fake_cli import LINK, MODEL, install
from tests.support.formats import prompt_of
from tests.support.pairing import (
    CHECK,
    a_plan,
    differences,
    everything_in,
    git,
    implemented,
    judged,
    make_repository,
    plan_review,
)
from tests.support.provider import KEY, HeldReply, Raw, envelope
from tests.support.terminal import processes_with, wait_until

pytestmark = pytest.mark.slow

BREAKS = implemented(("sum.py", "a + b", "a - b"))
MENDS = implemented(("sum.py", "a - b", "a + b  # kept"))
ADDS = implemented(("new/sub.py", "", "sub = 1\n"))
FINDING = {"severity": "high", "file": "sum.py", "line_start": 1, "line_end": 2, "confidence": 0.5}
FINDING |= {"problem": "It overflows.", "recommendation": "Widen it."}


@pytest.fixture(autouse=True)
def _repository(terminal, provider):
    make_repository(terminal)
    terminal.routes.write_text(
        "".join(f'[routes.{r}]\nchain = ["openrouter:acme/{r}"]\n' for r in PAIR_ENVELOPES)
    )
    says(
        provider,
        planner=[a_plan()],
        plan_reviewer=[plan_review()],
        implementer=[ADDS],
        implementation_reviewer=[judged()],
    )
    (terminal.home / "plan.md").write_text("Add sub.")


def says(provider, **replies):
    for role, said in replies.items():
        provider.script(f"acme/{role.replace('_', '-')}", *said)


def prompts(provider, role):
    return [prompt_of(request) for request in provider.sent_to(f"acme/{role}")]


def pair(terminal, *arguments):
    return terminal.harness(*arguments, "--routes", terminal.routes, "--json", cwd=terminal.project)


def implement(terminal, *extra):
    return pair(terminal, "implement", "--plan", terminal.home / "plan.md", *extra)


def test_a_plan_is_revised_implemented_fails_a_check_is_fixed_and_accepted(terminal, provider):
    says(
        provider,
        planner=[a_plan(), a_plan("Mind the sign.")],
        plan_reviewer=[plan_review("No sign."), plan_review()],
    )
    says(
        provider,
        implementer=[BREAKS, MENDS, implemented(deleted=["old.txt"])],
        implementation_reviewer=[judged("Litter."), judged()],
    )
    before = everything_in(terminal)
    plan = pair(terminal, "plan", "Subtract too.", "--slot", "sub").json["plan"]
    assert re.findall("## (.*)", plan) == [
        "Goal",
        "Approach",
        "Files to change",
        "Steps",
        "Testing",
        "Risks and edge cases",
        "Out of scope",
    ]
    result = pair(terminal, "implement", "--slot", "sub", "--check", CHECK, "--check", "touch litter").json
    assert result["verdict"] == "acceptable"
    assert result["changed"] == ["old.txt", "sum.py"]
    assert result["dirty_before"] == ["sum.py", "draft.txt"]
    assert differences(before, everything_in(terminal)) == ["old.txt", "sum.py"]
    assert (
        terminal.project / "sum.py"
    ).read_bytes() == b"def add(a, b):\r\n    return a + b  # kept\r\n# my own note\r\n"
    assert "No sign." in prompts(provider, "planner")[1]
    for needed, prompt in zip(
        ("Mind the sign.", "sum.py`: exited with code 1\n", "Litter."),
        prompts(provider, "implementer"),
        strict=True,
    ):
        assert needed in prompt
    assert "+# my own note" not in prompts(provider, "implementation-reviewer")[0]
    assert "unfinished .env" not in str(provider.requests)
    assert len(result["calls"]) == 5
    assert terminal.spent == provider.bill
    assert terminal.harness("apply", result["run_id"], "--undo").code == 0
    assert everything_in(terminal) == before


@pytest.mark.parametrize(
    ("replies", "extra", "code", "cause"),
    [
        ({"implementation_reviewer": [judged("No.")]}, ["--rounds", 2], 4, "not accepted in 2 rounds"),
        ({"implementer": [BREAKS]}, ["--rounds", 1, "--check", CHECK], 4, "not accepted in 1 round"),
        (
            {"implementation_reviewer": [judged("No.") | {"decision": "acceptable"}]},
            [],
            4,
            "acceptable takes none",
        ),
        ({"implementation_reviewer": [Raw(404, {"error": {"message": "Retired."}})]}, [], 4, "Retired."),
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
    says(provider, **replies)
    before = everything_in(terminal)
    result = implement(terminal, *extra)
    assert result.code == code
    assert cause in result.json["error"]
    assert everything_in(terminal) == before
    assert len(prompts(provider, "implementation-reviewer")) <= 2


def test_a_file_that_the_user_changes_meanwhile_is_not_overwritten(terminal, provider):
    def reviewer(_):
        (terminal.project / "sum.py").write_text("typed meanwhile")
        return judged()

    says(
        provider,
        implementer=[implemented(("a.py", "", "1"), ("sum.py", "add", "plus"))],
        implementation_reviewer=[reviewer],
    )
    assert "changed since the work began: sum.py" in implement(terminal).json["error"]
    assert (terminal.project / "sum.py").read_text() == "typed meanwhile"
    assert (terminal.project / "a.py").exists() is False


def test_quick_in_isolation_and_a_check_that_has_no_key(terminal):
    before = everything_in(terminal)
    result = pair(terminal, "quick", "Subtract.", "--isolated", "--check", "env; cat ~/../*/.env; true").json
    assert everything_in(terminal) == before
    assert os.path.exists(f"{result['tree']}/new/sub.py") is True
    assert re.search(f"{KEY}|unfinished", result["checks"][0]["output"]) is None
    terminal.harness("apply", result["run_id"])
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]


def test_reviews_of_a_plan_a_tree_and_a_branch(terminal, provider):
    says(
        provider,
        plan_reviewer=[plan_review("Vague.")],
        adversarial_reviewer=[envelope("approve", findings=[], next_steps=[])],
    )
    says(provider, code_reviewer=[envelope("needs_attention", findings=[FINDING], next_steps=[])])
    assert (
        pair(terminal, "plan", "--review-only", "--plan", terminal.home / "plan.md").json["verdict"]
        == "revise"
    )
    assert "was not approved" in pair(terminal, "implement").err
    assert pair(terminal, "implement", "--review-only").json["verdict"] == "acceptable"
    shown = terminal.harness("review", "--routes", terminal.routes, cwd=terminal.project).out
    assert re.search(
        r"(?s)needs attention.*sum.py:1-2 +It overflows.*acme/code-reviewer +afresh",
        shown,
    )
    assert re.search(r"(?s)\+# my own note.*\+unfinished draft.txt", prompts(provider, "code-reviewer")[0])
    git(terminal, "checkout", "-b", "topic")
    git(terminal, "add", "draft.txt")
    git(terminal, "commit", "-m", "Second")
    assert "nothing to review" in pair(terminal, "review").err
    assert pair(terminal, "review", "--base", "main", "--adversarial").json["changed"] == [
        "draft.txt",
        "sum.py",
    ]


def test_a_three_way_tournament_is_sorted_by_its_checks_and_ranked_blind(terminal, provider):
    def ranks(request):
        best = re.search(r"entry (\w)>\n[^<]*good", prompt_of(request))[1].upper()
        labels = sorted(re.findall(r"# Entry (\w)", prompt_of(request)), key=lambda label: label != best)
        return envelope("rank", ranking=[{"label": label, "reason": "So."} for label in labels])

    says(provider, first=[BREAKS], second=[ADDS], third=[implemented(("good.py", "", "1\n"))])
    says(provider, tournament_reviewer=[envelope("rank", ranking=[]), ranks])
    before = everything_in(terminal)
    entrants = [f"--implementer=openrouter:acme/{n}" for n in ("first", "second", "third")]
    result = pair(
        terminal,
        "tournament",
        "--plan",
        terminal.home / "plan.md",
        "--check",
        CHECK,
        "--rounds",
        1,
        *entrants,
    ).json
    assert [(e["link"][16:], e["place"]) for e in result["entries"]] == [
        ("third", 1),
        ("second", 2),
        ("first", None),
    ]
    assert not re.search("acme/|implementer/", "".join(prompts(provider, "tournament-reviewer")))
    assert everything_in(terminal) == before
    assert Decimal(result["spent_usd"]) == provider.bill
    terminal.harness("apply", result["run_id"])
    assert differences(before, everything_in(terminal)) == ["good.py"]
    terminal.harness("apply", result["run_id"], result["entries"][1]["label"])
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]
    terminal.harness("apply", result["run_id"], "--undo")
    assert everything_in(terminal) == before


def test_a_flag_comes_before_a_stored_default_whose_effort_stays_with_its_model(terminal, provider):
    def asked(*extra):
        result = pair(terminal, "plan", "--review-only", "--plan", terminal.home / "plan.md", *extra)
        return (
            provider.requests[-1]["model"],
            provider.requests[-1].get("reasoning"),
            "is ignored" in result.err,
        )

    for model in ("anthropic/claude-sonnet-5", "acme/stored"):
        provider.script(model, plan_review())
    terminal.harness("config", "plan-reviewer", "openrouter:acme/stored", "--effort", "high")
    assert asked() == ("acme/stored", {"effort": "high"}, False)
    assert asked("--plan-reviewer", "sonnet") == ("anthropic/claude-sonnet-5", None, False)
    assert asked("--effort", "low", "--plan-reviewer-effort", "max")[1] == {"effort": "max"}
    (terminal.home / "other.toml").write_text(
        '[providers.lab]\napi = "openai"\nbase_url = "http://127.0.0.1:1"\nfree = true'
    )
    terminal.harness("config", "plan-reviewer", "lab:m", "--routes", "other.toml")
    assert asked() == ("acme/plan-reviewer", None, True)


def job_status(terminal, *extra):
    return terminal.harness("jobs", "status", "--json", *extra).json["jobs"][0]


def test_a_job_is_waited_on_and_one_that_cannot_start_says_so_at_once(terminal, provider):
    terminal.routes.write_text('[routes.cheap]\nchain = ["openrouter:acme/cheap"]')
    says(provider, cheap=[held := HeldReply("The answer.")])
    job = terminal.delegate("cheap", "Hi.", "--background").json["job_id"]
    assert held.arrived.wait(60)
    assert job_status(terminal)["state"] == "running"
    assert job_status(terminal)["phase"] == "cheap"
    assert terminal.harness("jobs", "result").code == 75
    os.utime(terminal.ledger / "runs" / job / "job.json", (time.time() - 9000,) * 2)
    assert job_status(terminal)["state"] == "running"
    os.utime(terminal.ledger / "runs" / job / "progress", (time.time() - 601,) * 2)
    assert job_status(terminal)["state"] == "stalled"
    held.release.set()
    assert job_status(terminal, job, "--wait")["state"] == "completed"
    assert terminal.harness("jobs", "result", job).json["text"] == "The answer."
    assert terminal.delegate("chaep", "Hi.", "--background").code == 2


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("plan", "approve"), ("quick", "acceptable"), ("review", "approve"), ("tournament", "ranked")],
)
def test_the_other_workflows_are_jobs_too(terminal, provider, command, verdict):
    ranking = [{"label": label, "reason": "So."} for label in "AB"]
    says(provider, first=[ADDS], second=[BREAKS], tournament_reviewer=[envelope("rank", ranking=ranking)])
    says(provider, code_reviewer=[envelope("approve", findings=[], next_steps=[])])
    entrants = [f"--implementer=openrouter:acme/{name}" for name in ("first", "second")]
    given = {"review": [], "tournament": ["--plan", terminal.home / "plan.md", *entrants]}
    job = pair(terminal, command, *given.get(command, ["Subtract."]), "--background").json["job_id"]
    assert job_status(terminal, job, "--wait")["state"] == "completed"
    result = terminal.harness("jobs", "result", job).json
    assert result["verdict"] == verdict
    assert Decimal(result["spent_usd"]) == provider.bill


@pytest.mark.parametrize("end", ["cancel", "kill"])
def test_a_job_that_is_cancelled_or_killed_is_resumed_without_paying_twice(terminal, provider, end):
    says(provider, implementation_reviewer=[held := HeldReply(judged())])
    before = everything_in(terminal)
    job = implement(terminal, "--background").json["job_id"]
    assert held.arrived.wait(60)
    if end == "cancel":
        terminal.harness("jobs", "cancel", job)
    else:
        for process in processes_with(str(terminal.home / "plan.md")):
            process.kill()
    wait_until(lambda: job_status(terminal)["state"] == "interrupted")
    assert everything_in(terminal) == before
    held.release.set()
    assert terminal.harness("implement", "--resume", "--background", cwd=terminal.project).out.strip() == job
    assert terminal.harness("jobs", "status", "--wait").code == 0
    assert differences(before, everything_in(terminal)) == ["new/sub.py"]
    assert len(prompts(provider, "implementer")) == 1
    assert terminal.spent > provider.bill


def test_checks_have_the_repositorys_own_environment_and_import_the_change(terminal, provider):
    venv.create(terminal.project / ".venv", symlinks=True)
    (terminal.project / ".venv/.gitignore").write_text("*")
    (terminal.project / ".gitignore").write_text(".venv\n")
    (next(terminal.project.glob(".venv/lib/*/site-packages")) / "installed.py").touch()
    says(provider, implementer=[BREAKS, MENDS])
    result = implement(
        terminal, "--check", "python -c 'import installed, sum; assert sum.add(1, 2) == 3'"
    ).json
    assert result["checks"][0]["fault"] is None
    assert result["applied"] is True
    assert len(prompts(provider, "implementer")) == 2


def test_a_review_says_what_it_was_not_shown(terminal, provider):
    says(provider, code_reviewer=[envelope("approve", findings=[], next_steps=[])])
    (terminal.project / "old.txt").write_text(KEY)
    assert pair(terminal, "review").json["not_reviewed"] == ["old.txt", ".env"]
    assert KEY not in str(provider.requests)


def test_a_file_that_is_withheld_for_its_key_cannot_be_written(terminal, provider):
    (terminal.project / "settings.py").write_text(KEY)
    says(provider, implementer=[implemented(("settings.py", "", "gone")), ADDS])
    assert implement(terminal).json["changed"] == ["new/sub.py"]
    assert "is withheld" in prompts(provider, "implementer")[1]


def by_an_agent(terminal, provider, script):
    install(terminal, f"os.system({script!r})\nfinish(ask())")
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(terminal.routes.read_text() + priced(LINK))
    provider.script(MODEL, implemented())
    return ("--implementer", LINK)


def test_what_an_agent_did_that_cannot_be_taken_is_told_to_the_reviewer_and_the_user(terminal, provider):
    script = (
        r"echo x > new.txt; printf '\0' > logo.png; ln -sf sum.py draft.txt; chmod +x old.txt; touch a.log"
    )
    agent = by_an_agent(terminal, provider, script)
    result = implement(terminal, *agent, "--isolated").json
    dropped = {"draft.txt": "link", "logo.png": "binary", "old.txt": "mode"}
    assert result["changed"] == ["new.txt"]
    assert result["not_taken"] == dropped
    assert "logo.png (not text)" in prompts(provider, "implementation-reviewer")[0]
    plain = ("implement", "--plan", terminal.home / "plan.md", *agent, "--routes", terminal.routes)
    assert re.search(r"Not taken +draft.txt", terminal.harness(*plain, cwd=terminal.project).out)
    assert (terminal.project / "draft.txt").read_text() == "unfinished draft.txt"


def test_what_a_later_round_makes_good_is_no_longer_listed(terminal, provider):
    first, second = (
        r"echo '#!/bin/sh' > go; printf '\0' | tee data > logo.png",
        "chmod +x go; echo text > data",
    )
    agent = by_an_agent(terminal, provider, f"if [ -e go ]; then {second}; else {first}; fi")
    says(provider, implementation_reviewer=[judged("Not yet."), judged()])
    result = implement(terminal, *agent).json
    assert result["changed"] == ["data", "go"]
    assert result["not_taken"] == {"logo.png": "binary"}
    assert os.access(terminal.project / "go", os.X_OK)
