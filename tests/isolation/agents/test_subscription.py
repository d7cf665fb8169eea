"""An agent CLI that runs unmetered, on the user's own login."""

import json
import time

import pytest

from tests.isolation.agents.helpers import SUBSCRIPTION, delegate, route_to_fake_cli
from tests.support.dispatch import table_text
from tests.support.fake_cli import LINK, install, log_in
from tests.support.provider import KEY, envelope
from tests.support.terminal import wait_until


def test_a_login_refreshed_before_a_kill_is_kept_and_a_logout_is_not(terminal):
    login = log_in(terminal)
    save = "json.dump({}, open(os.path.expanduser('~/.claude/.credentials.json'), 'w'))\n"
    route_to_fake_cli(terminal, save.format({}) + "finish('Bye.')", unmetered=True)
    assert delegate(terminal).code == 0
    assert "t" * 40 in login.read_text()
    route_to_fake_cli(terminal, save.format({"token": "n" * 40}) + "time.sleep(600)", unmetered=True)
    with terminal.start(
        "delegate", "cheap", "Hi.", "--driver", "none", "--routes", terminal.routes
    ) as harness:
        wait_until(lambda: "n" * 40 in login.read_text())
        harness.kill()


def test_a_subscription_is_opt_in(terminal):
    terminal.routes.write_text('[routes.cheap]\nchain = ["amp:high"]')
    assert "put unmetered = true under [providers.amp]" in delegate(terminal).json["error"]


def test_a_subscription_has_no_api_key_costs_no_cap_and_is_shown_apart(terminal):
    log_in(terminal)
    usage = {"input_tokens": 7, "output_tokens": 3}
    route_to_fake_cli(terminal, f"finish(dict(os.environ), total_cost_usd=99, usage={usage})", unmetered=True)
    result = delegate(terminal, "--budget", 0).json
    assert result["success"] is True
    assert result["cost_usd"] is None
    assert result["usage"] == usage
    assert result["model"] is None
    assert KEY not in result["text"]
    assert "ANTHROPIC" not in result["text"]
    report = terminal.harness("report", "--all", "--json").json
    assert report["spent_usd"] == "0"
    assert report["rows"] == []
    assert report["unmetered"][0]["calls"] == 1
    assert "UNMETERED: outside the cap" in terminal.harness("report").out


def test_a_refreshed_login_is_kept_and_no_token_reaches_the_ledger(terminal):
    login = log_in(terminal)
    program = "path = os.path.expanduser('~/.claude/.credentials.json'); old = open(path).read()\n"
    route_to_fake_cli(
        terminal, program + "json.dump({'token': 'n' * 40}, open(path, 'w')); finish(old)", unmetered=True
    )
    assert delegate(terminal).json["text"] == '{"token": "[key]"}'
    assert json.loads(login.read_text()) == {"token": "n" * 40}
    assert b"t" * 40 not in terminal.query("SELECT reply FROM unmetered_calls")[0][0]


@pytest.mark.parametrize(
    ("message", "hours"),
    [
        ("You've hit your usage limit. Try again in 2 hours 30 minutes.", 2.5),
        ("Claude AI usage limit reached|{in_five_hours}", 5),
        ("You've hit your limit · resets {clock} (UTC)", 5),
        ("Quota exceeded.", 1),
    ],
)
def test_a_spent_plan_is_not_launched_again_before_its_reset(terminal, message, hours):
    log_in(terminal)
    later = int(time.time()) + 5 * 3600
    error = message.format(in_five_hours=later, clock=time.strftime("%I:%M%p", time.gmtime(later)))
    route_to_fake_cli(terminal, f"finish({error!r}, is_error=True)", unmetered=True)
    assert error in delegate(terminal).json["error"]
    assert "limit is reached until" in delegate(terminal).json["error"]
    [(wait_seconds,)] = terminal.query("SELECT rest_until - started_at FROM unmetered_calls")
    assert wait_seconds == pytest.approx(hours * 3600, abs=120)


@pytest.mark.parametrize(
    ("program", "limit", "calls"),
    [
        ("finish(ABSTAIN)", "max_calls = 3", 3),
        ("while True: say(type='assistant'); time.sleep(0.1)", "max_minutes = 0.02", 1),
    ],
)
def test_an_agent_that_costs_nothing_and_gets_nowhere_is_stopped(terminal, program, limit, calls):
    log_in(terminal)
    install(terminal, f"ABSTAIN = {envelope('abstain')}\n{program}")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=SUBSCRIPTION + limit))
    result = terminal.run("--wait", 0, generations=1000)
    assert result.code == 4
    assert result.json["unmetered_calls"] == calls
    assert f"it has used its {limit.split()[0]}" in result.json["error"]


@pytest.mark.parametrize(
    ("name", "login", "event"),
    [
        (
            "agy",
            ".gemini/antigravity-cli/antigravity-oauth-token",
            "say(event='result', result=dict(status='SUCCESS', response=asked))",
        ),
        ("amp", ".local/share/amp/secrets.json", "finish(asked)"),
    ],
)
def test_the_clis_known_only_from_their_documentation(terminal, name, login, event):
    log_in(terminal, login)
    install(terminal, f"asked = sys.stdin.read() + ' '.join(sys.argv)\n{event}", name)
    terminal.routes.write_text(
        f'[providers.{name}]\nunmetered = true\n[routes.cheap]\nchain = ["{name}:high"]'
    )
    result = delegate(terminal).json
    assert "Do it." in result["text"]
    assert "=high" in result["text"]
    assert result["model"] is None
