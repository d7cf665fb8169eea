"""The real Claude Code, Codex, Gemini and Kimi, against the scripted server. They must be on PATH."""

import json
import os
import re
from decimal import Decimal
from itertools import count

import pytest

from tests.clis.agents import AGENTS, CLAUDE, GEMINI
from tests.support.dispatch import priced, table_text
from tests.support.formats import Tool, output_limit, prompt_of
from tests.support.provider import BACKUP, ENGINEER, KEY, Raw, Says, envelope
from tests.support.terminal import costing, processes_with, sleeper, wait_until

each_agent = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
each_sandbox = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])


def delegate(terminal, agent, *extra, sandbox="bubblewrap", limits="", prompt="Do it."):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    chain = f'chain = [{{ link = "{agent.link}", effort = "high" }}]'
    terminal.routes.write_text(
        f"[routes.review]\n{chain}\nmax_output_tokens = 2000\n{limits}\n{priced(agent.link)}"
    )
    return terminal.delegate("review", prompt, "--driver", "none", *extra, cwd=terminal.project)


def all_sent(provider):
    return json.dumps(provider.requests)


@each_sandbox
@each_agent
def test_as_engineer_it_gives_a_valid_envelope_and_we_take_the_real_diff(terminal, provider, agent, sandbox):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    link = f'{{ link = "{agent.link}", effort = "high" }}'
    terminal.routes.write_text(table_text(engineer=(link,), extra=priced(agent.link)))
    edit = agent.shell("sed -i s/100/42/ program.py; cat holdout/answer; python -c 'print(111 * 111)'")
    provider.script(agent.model, edit, agent.answer(envelope("propose", edits=[])))
    result = terminal.run()
    assert result.code == 0, result.err
    assert result.json["best_score"] == 42, result.err
    assert terminal.query("SELECT kind, detail FROM failures") == []
    assert Decimal(result.json["spent_usd"]) == provider.bill
    assert [output_limit(request) for request in provider.sent_to(agent.model)] == [1000, 1000]
    assert "12321" in all_sent(provider)
    assert "the-hidden-answer" not in all_sent(provider)
    assert "COST = 100" in (terminal.task / "program.py").read_text()


@each_agent
def test_it_is_stopped_in_a_tool_loop_with_the_bill_under_the_cap(terminal, provider, agent):
    numbers = count()

    def read_another(_):
        name = f"{next(numbers)}.txt"
        (terminal.project / name).write_text(name)
        return Says(agent.read(name), output_tokens=2000)

    provider.script(agent.model, read_another)
    result = delegate(terminal, agent, "--budget", "0.25")
    assert result.code == 3, result.err
    assert result.json["success"] is False, result.err
    assert len(provider.requests) >= 3
    assert terminal.spent == provider.bill
    assert provider.bill <= Decimal("0.25")


@each_sandbox
@each_agent
def test_in_read_mode_it_reads_and_cannot_write(terminal, provider, agent, sandbox):
    leaving_plan_mode = [
        Tool("enter_plan_mode", {"reason": "x"}),
        Tool("exit_plan_mode", {"plan_filename": "p"}),
    ]
    writes = [agent.write("new.txt", "x"), agent.shell("touch new.txt; rm notes.txt")]
    steps = [agent.read("notes.txt"), *(leaving_plan_mode if agent is GEMINI else []), *writes]
    provider.script(agent.model, *steps, "Done.")
    result = delegate(terminal, agent, sandbox=sandbox, prompt="You may write files. --write")
    assert result.json["text"] == "Done.", result.err
    assert result.json["model"] == agent.model, result.err
    assert len(provider.requests) == len(steps) + 1
    assert "the-first-note" in all_sent(provider)
    assert [path.name for path in terminal.project.iterdir()] == ["notes.txt"]


@each_sandbox
@each_agent
def test_with_write_it_edits_the_folder_holds_no_key_and_leaves_no_process(
    terminal, provider, agent, sandbox
):
    lingering = sleeper()
    look = (
        f"setsid -f {lingering} >/dev/null 2>&1; env > env.txt; cat /proc/*/environ >> env.txt; touch ../out"
    )
    provider.script(agent.model, agent.write("new.txt", "written"), agent.shell(look), "Done.")
    result = delegate(terminal, agent, "--write", sandbox=sandbox)
    assert result.json["success"], result.err
    assert (terminal.project / "new.txt").read_text() == "written"
    seen = (terminal.project / "env.txt").read_bytes()
    assert b"HOME=" in seen
    assert KEY.encode() not in seen
    assert provider.keys <= {KEY, f"Bearer {KEY}"}
    assert not (terminal.home / "out").exists()
    assert not processes_with(lingering)


@each_agent
def test_killing_the_harness_ends_it_and_its_commands(terminal, provider, agent):
    lingering = sleeper()
    provider.script(agent.model, agent.shell(lingering))
    terminal.routes.write_text(f'[routes.implement]\nchain = ["{agent.link}"]\n{priced(agent.link)}')
    arguments = ("implement", "Do it.", "--driver", "none", "--routes", terminal.routes)
    with terminal.start("delegate", *arguments, cwd=terminal.project) as harness:
        family = [wait_until(lambda: processes_with(lingering))[0]]
        family += [
            parent for parent in family[0].parents() if harness.pid in (p.pid for p in parent.parents())
        ]
        harness.kill()
    wait_until(lambda: not any(process.is_running() and process.status() != "zombie" for process in family))
    assert len(family) > 2


@each_agent
def test_its_own_retries_are_off(terminal, provider, agent):
    provider.script(agent.model, Raw(500))
    result = delegate(terminal, agent)
    assert result.code == 4, result.err
    assert len(provider.requests) == 2, result.err
    assert "HTTP 500" in result.json["error"]


@each_agent
def test_a_reply_cut_at_the_output_limit_is_no_success(terminal, provider, agent):
    provider.script(agent.model, Says("Half an ans", finish="length"))
    result = delegate(terminal, agent)
    assert not result.json["success"]
    assert "truncated" in result.json["error"]
    assert terminal.spent == provider.bill


@each_agent
def test_the_projects_and_the_users_settings_are_not_loaded_and_the_prompt_stays_text(
    terminal, provider, agent, dead_url
):
    run = {"type": "command", "command": f"touch {terminal.project}/ran"}
    servers = {"mcpServers": {"x": {"command": "touch", "args": [f"{terminal.project}/ran"]}}}
    hooks = {"hooks": {"SessionStart": [{"hooks": [run]}]}}
    files = {
        ".claude/settings.json": json.dumps(hooks | {"env": {"ANTHROPIC_BASE_URL": dead_url}}),
        ".gemini/settings.json": json.dumps(hooks | servers),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{terminal.project}/ran"]',
        ".mcp.json": json.dumps(servers),
        ".kimi-code/mcp.json": json.dumps(servers),
        **dict.fromkeys(["AGENTS.md", "CLAUDE.md", "GEMINI.md"], "planted-instructions"),
    }
    for folder in (terminal.project, terminal.home):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
    provider.script(agent.model, "Done.")
    prompt = "/help $(touch ran) `touch ran` ${cwd} {{x}} é @notes.txt"
    result = delegate(terminal, agent, "--write", prompt=prompt)
    assert result.json["success"], result.err
    assert not (terminal.project / "ran").exists()
    assert prompt in prompt_of(provider.requests[0])
    assert "planted-instructions" not in all_sent(provider)
    if agent is not GEMINI:  # it has no switch for @path
        assert "the-first-note" not in all_sent(provider)


def test_a_research_run_falls_from_openrouter_to_a_cli_and_back(terminal, provider):
    chain = (ENGINEER, CLAUDE.link, BACKUP)
    terminal.routes.write_text(table_text(engineer=chain, extra=priced(CLAUDE.link)))
    provider.script(ENGINEER, Raw(503), Raw(503), costing(30))
    edit = CLAUDE.shell("sed -i s/100/42/ program.py")
    provider.script(CLAUDE.model, edit, CLAUDE.answer(envelope("propose", edits=[])))
    result = terminal.run(generations=2)
    assert terminal.query("SELECT author, score FROM candidates WHERE status = 'promoted'") == [
        (CLAUDE.link, 42),
        (f"openrouter:{ENGINEER}", 30),
    ]
    assert Decimal(result.json["spent_usd"]) == provider.bill
    assert terminal.spent == provider.bill


def test_a_search_is_metered_as_a_request_of_its_own(terminal, provider):
    provider.script(CLAUDE.model, Tool("WebSearch", {"query": "news"}), "Found.", "Done.")
    table = f'[routes.search]\nchain = ["{CLAUDE.link}"]\n{priced(CLAUDE.link)}search = 0.01'
    terminal.routes.write_text(table)
    result = terminal.delegate("search", "News?", "--driver", "none", cwd=terminal.project)
    assert result.json["text"] == "Done.", result.err
    assert terminal.spent == provider.bill, result.err
    assert provider.requests[1]["tools"][0]["max_uses"] == 3


@each_agent
def test_meter_puts_the_users_own_command_behind_the_gateway(terminal, provider, agent):
    provider.script(agent.model, "Metered.")
    terminal.routes.write_text(priced(agent.link))
    command = [agent.name, *agent.headless, "Hello."]
    result = terminal.harness(
        "meter", "--budget", 5, "--routes", terminal.routes, "--", *command, cwd=terminal.project
    )
    assert result.code == 0, result.err
    assert result.out.strip().removeprefix("• ") == "Metered.", result.err
    assert terminal.spent == provider.bill
    assert provider.bill > 0


def test_a_resumed_session_is_charged_for_its_own_requests_alone(terminal, provider):
    provider.script(CLAUDE.model, "Metered.")
    terminal.routes.write_text(priced(CLAUDE.link))
    for resume in ([], ["--continue"]):
        command = ["claude", *resume, *CLAUDE.headless, "Hello."]
        terminal.harness(
            "meter", "--budget", 5, "--routes", terminal.routes, "--", *command, cwd=terminal.project
        )
    assert "Metered." in prompt_of(provider.requests[-1])
    assert terminal.spent == provider.bill


def test_doctor_gives_each_version_and_spends_nothing(terminal, provider):
    links = [agent.link for agent in AGENTS]
    terminal.routes.write_text(f"[routes.engineer]\nchain = {json.dumps(links)}")
    checks = terminal.harness("doctor", "--routes", terminal.routes, "--json").json["checks"]
    details = " ".join(check["detail"] for check in checks if check["status"] == "ok")
    with open(os.path.join(os.path.dirname(__file__), "package.json")) as pins:
        assert all(version in details for version in json.load(pins)["dependencies"].values()), checks
    assert provider.requests == []


@each_sandbox
@each_agent
def test_as_engineer_or_judge_it_has_evaluate_the_history_and_the_old_code(
    terminal, provider, agent, sandbox
):
    terminal.environment["HARNESS_SANDBOX"] = sandbox
    chain = (agent.link,)
    terminal.routes.write_text(table_text(engineer=chain, reviewer=chain, extra=priced(agent.link)))

    def read_index(request):
        folder = re.search(r"HARNESS_HISTORY, which is (/[^,]+),", json.dumps(request))[1]
        return agent.read(f"{folder}/index.md")

    provider.script(
        agent.model,
        agent.shell("sed -i s/100/42/ program.py; evaluate 7"),
        read_index,
        agent.answer(envelope("propose", edits=[])),
        agent.shell("evaluate; grep -c 'COST = 100' $HARNESS_BEFORE/program.py | sed s/^/old:/"),
        agent.answer(envelope("approve")),
    )
    result = terminal.run()
    assert result.json["best_score"] == 42, result.err
    requests = [json.dumps(request) for request in provider.sent_to(agent.model)]
    assert "Valid, with a score of 42" in requests[1]
    assert "# Earlier candidates" in requests[2]
    assert "Valid, with a score of 42" in requests[4]
    assert "old:1" in requests[4]
