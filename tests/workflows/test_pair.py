"""Work on a repository, over HTTP links. tests/clis has the same with real agents."""

import os
import re
import time
import venv
from decimal import Decimal

import pytest

from harness.contracts.pair_envelopes import PAIR_ENVELOPES
from tests.desk import priced, vendors_at
from tests.fake_cli import LINK, MODEL, install
from tests.pairing import (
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
from tests.provider import KEY, HeldReply, Raw, envelope
from tests.user import processes_with, wait_until
from tests.wires import prompt_of

BREAKS, MENDS = implemented(("sum.py", "a + b", "a - b")), implemented(("sum.py", "a - b", "a + b  # kept"))
ADDS = implemented(("new/sub.py", "", "sub = 1\n"))
FINDING = {"severity": "high", "file": "sum.py", "line_start": 1, "line_end": 2, "confidence": 0.5}
FINDING |= {"problem": "It overflows.", "recommendation": "Widen it."}


@pytest.fixture(autouse=True)
def _repository(user, provider):
    make_repository(user)
    user.routes.write_text(
        "".join(f'[routes.{r}]\nchain = ["openrouter:acme/{r}"]\n' for r in PAIR_ENVELOPES)
    )
    says(
        provider,
        planner=[a_plan()],
        plan_reviewer=[plan_review()],
        implementer=[ADDS],
        implementation_reviewer=[judged()],
    )
    (user.home / "plan.md").write_text("Add sub.")


def says(provider, **replies):
    for role, said in replies.items():
        provider.script(f"acme/{role.replace('_', '-')}", *said)


def prompts(provider, role):
    return [prompt_of(request) for request in provider.sent_to(f"acme/{role}")]


def pair(user, *arguments):
    return user.harness(*arguments, "--routes", user.routes, "--json", cwd=user.project)


def implement(user, *extra):
    return pair(user, "implement", "--plan", user.home / "plan.md", *extra)


def test_a_plan_is_revised_implemented_fails_a_check_is_fixed_and_accepted(user, provider):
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
    before = everything_in(user)
    plan = pair(user, "plan", "Subtract too.", "--slot", "sub").json["plan"]
    assert re.findall("## (.*)", plan) == [
        "Goal",
        "Approach",
        "Files to change",
        "Steps",
        "Testing",
        "Risks and edge cases",
        "Out of scope",
    ]
    result = pair(user, "implement", "--slot", "sub", "--check", CHECK, "--check", "touch litter").json
    assert (result["verdict"], result["changed"], result["dirty_before"]) == (
        "acceptable",
        ["old.txt", "sum.py"],
        ["sum.py", "draft.txt"],
    )
    assert differences(before, everything_in(user)) == ["old.txt", "sum.py"]
    assert (
        user.project / "sum.py"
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
    assert (len(result["calls"]), user.spent) == (5, provider.bill)
    assert user.harness("apply", result["run_id"], "--undo").code == 0
    assert everything_in(user) == before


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
def test_a_failure_leaves_the_repository_as_it_was(user, provider, replies, extra, code, cause):
    says(provider, **replies)
    before = everything_in(user)
    result = implement(user, *extra)
    assert (result.code, cause in result.json["error"], everything_in(user)) == (code, True, before)
    assert len(prompts(provider, "implementation-reviewer")) <= 2


def test_a_file_that_the_user_changes_meanwhile_is_not_overwritten(user, provider):
    def reviewer(_):
        (user.project / "sum.py").write_text("typed meanwhile")
        return judged()

    says(
        provider,
        implementer=[implemented(("a.py", "", "1"), ("sum.py", "add", "plus"))],
        implementation_reviewer=[reviewer],
    )
    assert "changed since the work began: sum.py" in implement(user).json["error"]
    assert ((user.project / "sum.py").read_text(), (user.project / "a.py").exists()) == (
        "typed meanwhile",
        False,
    )


def test_quick_in_isolation_and_a_check_that_has_no_key(user):
    before = everything_in(user)
    result = pair(user, "quick", "Subtract.", "--isolated", "--check", "env; cat ~/../*/.env; true").json
    assert (everything_in(user), os.path.exists(f"{result['tree']}/new/sub.py")) == (before, True)
    assert re.search(f"{KEY}|unfinished", result["checks"][0]["output"]) is None
    user.harness("apply", result["run_id"])
    assert differences(before, everything_in(user)) == ["new/sub.py"]


def test_reviews_of_a_plan_a_tree_and_a_branch(user, provider):
    says(
        provider,
        plan_reviewer=[plan_review("Vague.")],
        adversarial_reviewer=[envelope("approve", findings=[], next_steps=[])],
    )
    says(provider, code_reviewer=[envelope("needs_attention", findings=[FINDING], next_steps=[])])
    assert pair(user, "plan", "--review-only", "--plan", user.home / "plan.md").json["verdict"] == "revise"
    assert "was not approved" in pair(user, "implement").err
    assert pair(user, "implement", "--review-only").json["verdict"] == "acceptable"
    shown = user.harness("review", "--routes", user.routes, cwd=user.project).out
    assert re.search(
        r"(?s)needs attention.*sum.py:1-2 +It overflows.*acme/code-reviewer +afresh",
        shown,
    )
    assert re.search(r"(?s)\+# my own note.*\+unfinished draft.txt", prompts(provider, "code-reviewer")[0])
    git(user, "checkout", "-b", "topic")
    git(user, "add", "draft.txt")
    git(user, "commit", "-m", "Second")
    assert "nothing to review" in pair(user, "review").err
    assert pair(user, "review", "--base", "main", "--adversarial").json["changed"] == ["draft.txt", "sum.py"]


def test_a_three_way_tournament_is_sorted_by_its_checks_and_ranked_blind(user, provider):
    def ranks(request):
        best = re.search(r"entry (\w)>\n[^<]*good", prompt_of(request))[1].upper()
        labels = sorted(re.findall(r"# Entry (\w)", prompt_of(request)), key=lambda label: label != best)
        return envelope("rank", ranking=[{"label": label, "reason": "So."} for label in labels])

    says(provider, first=[BREAKS], second=[ADDS], third=[implemented(("good.py", "", "1\n"))])
    says(provider, tournament_reviewer=[envelope("rank", ranking=[]), ranks])
    before, entrants = (
        everything_in(user),
        [f"--implementer=openrouter:acme/{n}" for n in ("first", "second", "third")],
    )
    result = pair(
        user, "tournament", "--plan", user.home / "plan.md", "--check", CHECK, "--rounds", 1, *entrants
    ).json
    assert [(e["link"][16:], e["place"]) for e in result["entries"]] == [
        ("third", 1),
        ("second", 2),
        ("first", None),
    ]
    assert not re.search("acme/|implementer/", "".join(prompts(provider, "tournament-reviewer")))
    assert (everything_in(user), Decimal(result["spent_usd"])) == (before, provider.bill)
    user.harness("apply", result["run_id"])
    assert differences(before, everything_in(user)) == ["good.py"]
    user.harness("apply", result["run_id"], result["entries"][1]["label"])
    assert differences(before, everything_in(user)) == ["new/sub.py"]
    user.harness("apply", result["run_id"], "--undo")
    assert everything_in(user) == before


def test_a_flag_comes_before_a_stored_default_whose_effort_stays_with_its_model(user, provider):
    def asked(*extra):
        result = pair(user, "plan", "--review-only", "--plan", user.home / "plan.md", *extra)
        return (
            provider.requests[-1]["model"],
            provider.requests[-1].get("reasoning"),
            "is ignored" in result.err,
        )

    for model in ("anthropic/claude-sonnet-5", "acme/stored"):
        provider.script(model, plan_review())
    user.harness("config", "plan-reviewer", "openrouter:acme/stored", "--effort", "high")
    assert asked() == ("acme/stored", {"effort": "high"}, False)
    assert asked("--plan-reviewer", "sonnet") == ("anthropic/claude-sonnet-5", None, False)
    assert asked("--effort", "low", "--plan-reviewer-effort", "max")[1] == {"effort": "max"}
    (user.home / "other.toml").write_text(
        '[providers.lab]\napi = "openai"\nbase_url = "http://127.0.0.1:1"\nfree = true'
    )
    user.harness("config", "plan-reviewer", "lab:m", "--routes", "other.toml")
    assert asked() == ("acme/plan-reviewer", None, True)


def job_status(user, *extra):
    return user.harness("jobs", "status", "--json", *extra).json["jobs"][0]


def test_a_job_is_waited_on_and_one_that_cannot_start_says_so_at_once(user, provider):
    user.routes.write_text('[routes.cheap]\nchain = ["openrouter:acme/cheap"]')
    says(provider, cheap=[held := HeldReply("The answer.")])
    job = user.delegate("cheap", "Hi.", "--background").json["job_id"]
    assert held.arrived.wait(60)
    assert (job_status(user)["state"], job_status(user)["phase"], user.harness("jobs", "result").code) == (
        "running",
        "cheap",
        75,
    )
    os.utime(user.ledger / "runs" / job / "job.json", (time.time() - 9000,) * 2)
    assert job_status(user)["state"] == "running"
    os.utime(user.ledger / "runs" / job / "progress", (time.time() - 601,) * 2)
    assert job_status(user)["state"] == "stalled"
    held.release.set()
    assert job_status(user, job, "--wait")["state"] == "completed"
    assert user.harness("jobs", "result", job).json["text"] == "The answer."
    assert user.delegate("chaep", "Hi.", "--background").code == 2


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("plan", "approve"), ("quick", "acceptable"), ("review", "approve"), ("tournament", "ranked")],
)
def test_the_other_workflows_are_jobs_too(user, provider, command, verdict):
    ranking = [{"label": label, "reason": "So."} for label in "AB"]
    says(provider, first=[ADDS], second=[BREAKS], tournament_reviewer=[envelope("rank", ranking=ranking)])
    says(provider, code_reviewer=[envelope("approve", findings=[], next_steps=[])])
    entrants = [f"--implementer=openrouter:acme/{name}" for name in ("first", "second")]
    given = {"review": [], "tournament": ["--plan", user.home / "plan.md", *entrants]}
    job = pair(user, command, *given.get(command, ["Subtract."]), "--background").json["job_id"]
    assert job_status(user, job, "--wait")["state"] == "completed"
    result = user.harness("jobs", "result", job).json
    assert (result["verdict"], Decimal(result["spent_usd"])) == (verdict, provider.bill)


@pytest.mark.parametrize("end", ["cancel", "kill"])
def test_a_job_that_is_cancelled_or_killed_is_resumed_without_paying_twice(user, provider, end):
    says(provider, implementation_reviewer=[held := HeldReply(judged())])
    before, job = everything_in(user), implement(user, "--background").json["job_id"]
    assert held.arrived.wait(60)
    if end == "cancel":
        user.harness("jobs", "cancel", job)
    else:
        for process in processes_with(str(user.home / "plan.md")):
            process.kill()
    wait_until(lambda: job_status(user)["state"] == "interrupted")
    assert everything_in(user) == before
    held.release.set()
    assert user.harness("implement", "--resume", "--background", cwd=user.project).out.strip() == job
    assert user.harness("jobs", "status", "--wait").code == 0
    assert (differences(before, everything_in(user)), len(prompts(provider, "implementer"))) == (
        ["new/sub.py"],
        1,
    )
    assert user.spent > provider.bill


def test_checks_have_the_repositorys_own_environment_and_import_the_change(user, provider):
    venv.create(user.project / ".venv", symlinks=True)
    (user.project / ".venv/.gitignore").write_text("*")
    (user.project / ".gitignore").write_text(".venv\n")
    (next(user.project.glob(".venv/lib/*/site-packages")) / "installed.py").touch()
    says(provider, implementer=[BREAKS, MENDS])
    result = implement(user, "--check", "python -c 'import installed, sum; assert sum.add(1, 2) == 3'").json
    assert (result["checks"][0]["fault"], result["applied"], len(prompts(provider, "implementer"))) == (
        None,
        True,
        2,
    )


def test_a_review_says_what_it_was_not_shown(user, provider):
    says(provider, code_reviewer=[envelope("approve", findings=[], next_steps=[])])
    (user.project / "old.txt").write_text(KEY)
    assert pair(user, "review").json["not_reviewed"] == ["old.txt", ".env"]
    assert KEY not in str(provider.requests)


def test_a_file_that_is_withheld_for_its_key_cannot_be_written(user, provider):
    (user.project / "settings.py").write_text(KEY)
    says(provider, implementer=[implemented(("settings.py", "", "gone")), ADDS])
    assert implement(user).json["changed"] == ["new/sub.py"]
    assert "is withheld" in prompts(provider, "implementer")[1]


def by_an_agent(user, provider, script):
    install(user, f"os.system({script!r})\nfinish(ask())")
    user.environment |= vendors_at(provider)
    user.routes.write_text(user.routes.read_text() + priced(LINK))
    provider.script(MODEL, implemented())
    return ("--implementer", LINK)


def test_what_an_agent_did_that_cannot_be_taken_is_told_to_the_reviewer_and_the_user(user, provider):
    script = (
        r"echo x > new.txt; printf '\0' > logo.png; ln -sf sum.py draft.txt; chmod +x old.txt; touch a.log"
    )
    agent = by_an_agent(user, provider, script)
    result = implement(user, *agent, "--isolated").json
    dropped = {"draft.txt": "link", "logo.png": "binary", "old.txt": "mode"}
    assert (result["changed"], result["not_taken"]) == (["new.txt"], dropped)
    assert "logo.png (not text)" in prompts(provider, "implementation-reviewer")[0]
    plain = ("implement", "--plan", user.home / "plan.md", *agent, "--routes", user.routes)
    assert re.search(r"Not taken +draft.txt", user.harness(*plain, cwd=user.project).out)
    assert (user.project / "draft.txt").read_text() == "unfinished draft.txt"


def test_what_a_later_round_makes_good_is_no_longer_listed(user, provider):
    first, second = (
        r"echo '#!/bin/sh' > go; printf '\0' | tee data > logo.png",
        "chmod +x go; echo text > data",
    )
    agent = by_an_agent(user, provider, f"if [ -e go ]; then {second}; else {first}; fi")
    says(provider, implementation_reviewer=[judged("Not yet."), judged()])
    result = implement(user, *agent).json
    assert (result["changed"], result["not_taken"]) == (["data", "go"], {"logo.png": "binary"})
    assert os.access(user.project / "go", os.X_OK)
