"""harness doctor."""

import pytest

from tests.desk import priced, table_text, vendors_at
from tests.fake_cli import LINK, install
from tests.provider import ENGINEER, KEY, Raw


def examine(user, code):
    result = user.harness("doctor", "--routes", user.routes, "--json")
    assert (result.code, result.json["healthy"]) == (code, not code)
    assert all(check["fix"] for check in result.json["checks"] if check["status"] != "ok")
    return {
        check["name"]: f"{check['status']}: {check['detail']}; {check['fix']}"
        for check in result.json["checks"]
    }


def test_it_gives_versions_prices_and_limits_and_spends_nothing(user, provider):
    install(user, "ask()")
    user.environment |= vendors_at(provider)
    user.routes.write_text(table_text(engineer=(ENGINEER, LINK, "codex:gpt-5.6-sol"), extra=priced(LINK)))
    found = examine(user, 0)
    assert "$1 in and $10 out per million tokens, context 200,000" in found[f"openrouter:{ENGINEER}"]
    assert found["claude"].startswith("ok: 1.2.3, ")
    assert found["codex"] == "absent: not installed; npm install -g @openai/codex"
    assert "2 of 3 ready" in found["engineer"]
    assert KEY not in str(found)
    assert (provider.requests, user.ledger.exists()) == ([], False)


@pytest.mark.parametrize(
    ("spoil", "name", "finding"),
    [
        (lambda user, _: user.environment.pop("OPENROUTER_API_KEY"), "openrouter", "set OPENROUTER_API_KEY"),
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
        (lambda user, _: user.environment.update(HARNESS_SANDBOX="jail"), "sandbox", "unset HARNESS_SANDBOX"),
        (lambda user, _: user.ledger.write_text(""), "ledger", "cannot be written"),
    ],
)
def test_each_problem_comes_with_its_fix(user, provider, spoil, name, finding):
    spoil(user, provider)
    assert finding in examine(user, 2)[name]
