"""harness doctor."""

import pytest

from tests.support.dispatch import priced, table_text, vendors_at
from tests.support.fake_cli import LINK, install
from tests.support.provider import ENGINEER, KEY, Raw


def examine(terminal, code):
    result = terminal.harness("doctor", "--routes", terminal.routes, "--json")
    assert result.code == code
    assert result.json["healthy"] == (not code)
    assert all(check["fix"] for check in result.json["checks"] if check["status"] != "ok")
    return {
        check["name"]: f"{check['status']}: {check['detail']}; {check['fix']}"
        for check in result.json["checks"]
    }


def test_it_gives_versions_prices_and_limits_and_spends_nothing(terminal, provider):
    install(terminal, "ask()")
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(table_text(engineer=(ENGINEER, LINK, "codex:gpt-5.6-sol"), extra=priced(LINK)))
    found = examine(terminal, 0)
    assert "$1 in and $10 out per million tokens, context 200,000" in found[f"openrouter:{ENGINEER}"]
    assert found["claude"].startswith("ok: 1.2.3, ")
    assert found["codex"] == "absent: not installed; npm install -g @openai/codex"
    assert "2 of 3 ready" in found["engineer"]
    assert KEY not in str(found)
    assert provider.requests == []
    assert terminal.ledger.exists() is False


@pytest.mark.parametrize(
    ("spoil", "name", "finding"),
    [
        (
            lambda terminal, _: terminal.environment.pop("OPENROUTER_API_KEY"),
            "openrouter",
            "set OPENROUTER_API_KEY",
        ),
        (
            lambda _, provider: provider.pages.update({"/key": Raw(401)}),
            f"openrouter:{ENGINEER}",
            "check OPENROUTER_API_KEY",
        ),
        (
            lambda _, provider: provider.endpoints.pop(ENGINEER),
            f"openrouter:{ENGINEER}",
            "not in OpenRouter's catalogue",
        ),
        (
            lambda terminal, _: terminal.environment.update(HARNESS_SANDBOX="jail"),
            "sandbox",
            "unset HARNESS_SANDBOX",
        ),
        (lambda terminal, _: terminal.ledger.write_text(""), "ledger", "cannot be written"),
    ],
)
def test_each_problem_comes_with_its_fix(terminal, provider, spoil, name, finding):
    spoil(terminal, provider)
    assert finding in examine(terminal, 2)[name]
