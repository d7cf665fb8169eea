"""`harness doctor`, without a task."""

import re
from datetime import date, timedelta

import pytest

from harness.paths import SHIPPED
from harness.routing.table import load_table
from tests.support.dispatch import priced, table_text, vendors_at
from tests.support.fake_cli import LINK, install
from tests.support.provider import ENGINEER, KEY, Raw

ENGINEER_LINK = f"openrouter:{ENGINEER}"


def run_doctor(terminal, exit_code):
    """Run the command, check what every result must satisfy, and return its checks."""
    result = terminal.harness("doctor", "--routes", terminal.routes, "--json")
    assert result.code == exit_code
    assert result.json["healthy"] == (exit_code == 0)
    assert all(check["fix"] for check in result.json["checks"] if check["status"] != "ok")
    return result.json["checks"]


def findings(terminal, exit_code):
    """Each check as one line, by its name."""
    checks = run_doctor(terminal, exit_code)
    return {check["name"]: f"{check['status']}: {check['detail']}; {check['fix']}" for check in checks}


def test_it_gives_versions_prices_and_limits_and_spends_nothing(terminal, provider):
    install(terminal, "ask()")
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(table_text(engineer=(ENGINEER, LINK, "codex:gpt-5.6-sol"), extra=priced(LINK)))
    by_name = findings(terminal, exit_code=0)
    assert "$1 in and $10 out per million tokens, context 200,000" in by_name[ENGINEER_LINK]
    assert by_name["claude"].startswith("ok: 1.2.3, ")
    assert by_name["codex"] == "absent: not installed; npm install -g @openai/codex"
    assert "2 of 3 ready" in by_name["engineer"]
    assert KEY not in str(by_name)
    assert provider.requests == []
    assert not terminal.ledger.exists()


def test_a_missing_key_comes_with_its_fix(terminal):
    del terminal.environment["OPENROUTER_API_KEY"]
    assert "set OPENROUTER_API_KEY" in findings(terminal, exit_code=2)["openrouter"]


def test_a_refused_key_comes_with_its_fix(terminal, provider):
    provider.pages["/key"] = Raw(401)
    assert "check OPENROUTER_API_KEY" in findings(terminal, exit_code=2)[ENGINEER_LINK]


def test_an_unknown_model_is_a_problem(terminal, provider):
    del provider.endpoints[ENGINEER]
    assert "not in OpenRouter's catalogue" in findings(terminal, exit_code=2)[ENGINEER_LINK]


def test_an_unknown_sandbox_comes_with_its_fix(terminal):
    terminal.environment["HARNESS_SANDBOX"] = "jail"
    assert "unset HARNESS_SANDBOX" in findings(terminal, exit_code=2)["sandbox"]


def test_a_file_in_place_of_the_ledger_is_a_problem(terminal):
    terminal.ledger.write_text("")
    assert "cannot be written" in findings(terminal, exit_code=2)["ledger"]


@pytest.mark.parametrize(("cli", "warned_of"), [("agy", ["agy"]), ("amp", ["amp"]), ("kimi", [])])
def test_a_table_that_uses_an_experimental_cli_gets_a_warning(terminal, cli, warned_of):
    subscription = f"[providers.{cli}]\nunmetered = true\n"
    terminal.routes.write_text(table_text(engineer=(ENGINEER, f"{cli}:model-1"), extra=subscription))
    warnings = [check for check in run_doctor(terminal, exit_code=0) if check["status"] == "warning"]
    assert [check["name"] for check in warnings if "experimental" in check["detail"]] == warned_of


def listing(provider, **fields):
    """Give every model in OpenRouter's catalogue these fields."""
    provider.pages["/models"] = Raw(200, {"data": [{"id": name, **fields} for name in provider.endpoints]})


@pytest.mark.parametrize(("days", "words"), [(29, "retires on"), (-2, "was due to retire on")])
def test_a_retiring_model_gets_a_warning_with_the_date(terminal, provider, days, words):
    day = date.today() + timedelta(days=days)
    listing(provider, expiration_date=str(day))
    assert findings(terminal, exit_code=0)[ENGINEER_LINK].startswith(f"warning: the model {words} {day}")


def test_a_retirement_that_is_years_away_gets_no_warning(terminal, provider):
    listing(provider, expiration_date="2098-12-31")
    assert findings(terminal, exit_code=0)[ENGINEER_LINK].startswith("ok")


def test_a_model_that_the_price_list_marks_as_deprecated_gets_a_warning(terminal, provider):
    terminal.environment |= vendors_at(provider)
    terminal.routes.write_text(table_text(engineer=("moonshot:kimi-k2.5",)))
    assert findings(terminal, exit_code=0)["moonshot:kimi-k2.5"].startswith(
        "warning: the model is deprecated"
    )


def test_the_keys_credit_is_shown_if_it_is_known(terminal, provider):
    provider.pages["/key"] = Raw(200, {"data": {"limit_remaining": 12.5}})
    assert "the key may spend $12.50 more" in findings(terminal, exit_code=0)["openrouter"]


def test_it_fits_a_screen_and_hides_no_problem_and_lists_everything_if_asked(terminal, provider):
    for route in load_table(SHIPPED / "routes/default.toml", {}).routes.values():
        for link in route.chain:
            provider.script(link.model, "")
    price = {"billable": "output_image", "unit": "image", "cost_usd": 0.04}
    image_page = "/images/models/bytedance-seed/seedream-4.5/endpoints"
    provider.pages[image_page] = Raw(200, {"endpoints": [{"pricing": [price]}]})
    healthy = terminal.harness("doctor")
    assert healthy.code == 0
    assert len(healthy.out.splitlines()) < 24
    assert re.search(r"ok +reviewer +openrouter:", healthy.out)
    everything = terminal.harness("doctor", "--all").out
    assert all(check["detail"] in everything for check in terminal.harness("doctor", "--json").json["checks"])

    del provider.pages[image_page]
    assert re.search(r"problem +openrouter:bytedance-seed/\S+ .* Fix: ", terminal.harness("doctor").out)
    provider.pages["/key"] = Raw(401)
    refused = terminal.harness("doctor").out
    assert len(refused.splitlines()) < 24
    assert re.search(r"problem +\d+ links .*401.* Fix: check OPENROUTER_API_KEY", refused)
