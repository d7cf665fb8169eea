"""Plan and implement with the real Claude Code and Codex, against the scripted server."""

import json
import re
import subprocess

import pytest

from tests.clis.agents import CLAUDE, CODEX
from tests.support.dispatch import priced
from tests.support.pairing import (
    CHECK,
    a_plan,
    differences,
    everything_in,
    implemented,
    judged,
    make_repository,
    plan_review,
)
from tests.support.provider import Raw

each_way = pytest.mark.parametrize(
    ("author", "judge"), [(CLAUDE, CODEX), (CODEX, CLAUDE)], ids=["claude", "codex"]
)


def pair(terminal, author, judge, *arguments):
    roles = {
        "planner": author,
        "plan-reviewer": judge,
        "implementer": author,
        "implementation-reviewer": judge,
    }
    routes = "".join(f'[routes.{role}]\nchain = ["{agent.link}"]\n' for role, agent in roles.items())
    terminal.routes.write_text(routes + priced(author.link, judge.link))
    return terminal.harness(*arguments, "--routes", terminal.routes, "--json", cwd=terminal.project)


@each_way
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_a_plan_is_revised_implemented_and_fixed_in_a_continued_conversation(
    terminal, provider, author, judge, sandbox
):
    make_repository(terminal)
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    before = everything_in(terminal)
    done = author.answer(implemented())
    breaks = author.shell("sed -i s/+/-/ sum.py; rm old.txt")
    mends = author.shell("sed -i 's/- b/+ b  # kept/' sum.py")
    provider.script(
        author.model,
        author.answer(a_plan()),
        author.answer(a_plan("Mind the sign.")),
        breaks,
        done,
        mends,
        done,
    )
    provider.script(judge.model, *map(judge.answer, (plan_review("No sign."), plan_review(), judged())))
    result = pair(terminal, author, judge, "quick", "Subtract too.", "--check", CHECK)
    assert result.code == 0, result.err
    assert terminal.query("SELECT kind, detail FROM failures") == [], result.err
    assert [call["continued"] for call in result.json["calls"]] == [
        False,
        False,
        True,
        True,
        False,
        True,
        False,
    ]
    last_request = json.dumps(provider.sent_to(author.model)[-1])
    assert "rm old.txt" in last_request
    assert "Mend what follows" in last_request
    assert last_request.count("# The plan to carry out") == 1
    assert differences(before, everything_in(terminal)) == ["old.txt", "sum.py"]
    assert b"a + b  # kept" in (terminal.project / "sum.py").read_bytes()
    assert terminal.spent == provider.bill


@each_way
def test_if_it_cannot_continue_a_fresh_agent_gets_the_history_and_the_edits(
    terminal, provider, author, judge
):
    make_repository(terminal)
    (terminal.home / "plan.md").write_text("Add sub.")
    done = author.answer(implemented())
    replies = iter([author.shell("echo first > new.txt"), done, author.shell("rev new.txt"), done])

    def refuses_to_continue(request):
        continued = all(text in json.dumps(request) for text in ("echo first", "Too short."))
        return Raw(400, {"error": {"message": "That session is damaged."}}) if continued else next(replies)

    provider.script(author.model, refuses_to_continue)
    provider.script(judge.model, judge.answer(judged("Too short.")), judge.answer(judged()))
    result = pair(terminal, author, judge, "implement", "--plan", terminal.home / "plan.md")
    assert [call["continued"] for call in result.json["calls"]] == [False, False, False, True], result.err
    last_request = json.dumps(provider.sent_to(author.model)[-1])
    for text in ("Add sub.", "+first", "Too short.", "tsrif"):
        assert text in last_request
    assert "echo first" not in last_request


@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=lambda agent: agent.name)
def test_it_finds_the_skill_that_init_writes(terminal, provider, agent):
    subprocess.run(["git", "init", "-q", terminal.project], check=True)
    terminal.harness("init", "--skill", agent.name, cwd=terminal.project)
    provider.script(agent.model, "Hello.")
    terminal.routes.write_text(priced(agent.link))
    terminal.harness(
        "meter",
        "--budget",
        5,
        "--routes",
        terminal.routes,
        "--",
        agent.name,
        *agent.headless,
        "Hi.",
        cwd=terminal.project,
    )
    assert re.search("harness: Have other models|harness/SKILL.md", json.dumps(provider.requests))
