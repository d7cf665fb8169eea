"""Loading a route table, and checking it against the roles' contracts."""

import pytest

from harness.adapters.http import price_list
from harness.errors import ConfigError
from harness.paths import SHIPPED
from harness.research.roles import load_roles
from harness.routing.table import load_table
from tests.support.dispatch import table_text
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER

LOCAL = '[providers.local]\napi = "openai"\nbase_url = "http://127.0.0.1:1/v1"\n'


def further(name, model="bolt/quick", role="engineer"):
    return f'[routes.{name}]\nrole = "{role}"\nchain = ["openrouter:{model}"]\n'


def checked_table(folder, text, environment=None):
    """Load a table as a run does, with its contracts' policies checked."""
    (folder / "table.toml").write_text(text)
    table = load_table(folder / "table.toml", environment or {})
    load_roles(folder, table)
    return table


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table_text(limits="timeout_second = 1"), "routes.engineer: unknown key .* 'timeout_seconds'"),
        (table_text(limits="max_output_tokens = 0"), "routes.engineer.max_output_tokens"),
        (table_text(limits="budget_usd = nan"), "routes.engineer.budget_usd"),
        (table_text(engineer=()), "routes.engineer.chain"),
        (table_text(engineer=('{ link = "no-colon" }',)), r"routes.engineer.chain\[0\]: a link is"),
        (table_text(engineer=("openruter:m",)), r"chain\[0\]: unknown provider .* 'openrouter'"),
        (table_text(engineer=('{ link = "openrouter:a/b", effort = "huge" }',)), r"chain\[0\].effort"),
        (table_text().replace("reviewer", "reveiwer"), "routes.reveiwer: no such role.*did you mean"),
        (table_text().partition("[routes.reviewer]")[0], "routes.reviewer: missing"),
        (table_text(reviewer=(REVIEWER, FALSIFIER)), "routes.reviewer.chain: .*substitution: never"),
        (table_text(reviewer=(REVIEWER, f"{REVIEWER}-0528")), "substitution: never"),
        (table_text(falsifier=("acme/other",)), "routes.falsifier.chain: .*independent_of: engineer"),
        (table_text(engineer=(ENGINEER, "crux/kin")), "independent_of"),
        (table_text(falsifier=(f'{{ link = "openrouter:{ENGINEER}", vendor = "x" }}',)), "independent_of"),
        (
            table_text(("anthropic/claude-a",), ("local:claude-b",), extra=f"{LOCAL}free = true"),
            "independent_of",
        ),
        (
            table_text(("meta-llama/llama-3",), ("local:Meta-Llama-4",), extra=f"{LOCAL}free = true"),
            "independent_of",
        ),
        (table_text(extra=further("quick", "crux/kin")), "routes.falsifier.chain: .* the quick's .*crux/kin"),
        (table_text(extra=further("second", role="falsifier")), 'routes.second.role: only "engineer"'),
        (table_text(extra=further("tuner")), "routes.tuner.role: tuner is the name of another role"),
        (table_text(extra=further("rebuild")), "routes.rebuild.role: rebuild is the name of another role"),
        (table_text(extra=further('"a/b"')), "routes.a/b: an engineer's name is"),
        (table_text(limits='role = "engineer"'), "routes.falsifier.role: falsifier is the name of another"),
        (further("quick"), "routes.quick.role: a further engineer needs a first one"),
        (table_text(extra=further("engineer2").replace("role", "why")), 'add role = "engineer"'),
        (table_text(engineer=("local:m",), extra=LOCAL), "local:m has no price"),
        (table_text(extra='[prices."openrouter:a/b"]\ninput = -1\noutput = 1'), "prices.*input"),
        (table_text(extra='[prices."openrouter:a/b"]\ninput = 0\noutput = 0'), "free = true"),
        (table_text(extra=LOCAL.replace("http://", "")), "providers.local.base_url"),
        (table_text(extra=LOCAL.replace("openai", "opnai")), "providers.local.api: did you mean 'openai'"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_tables_error_names_file_route_and_field(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=f"table.toml: .*{cause}"):
        checked_table(tmp_path, text)


@pytest.mark.parametrize(
    ("extra", "environment"),
    [
        (f'{LOCAL}api_key_env = "sk-secret"', {}),
        (f'{LOCAL}api_key = "sk-secret"', {}),
        (LOCAL.replace("//", "//me:sk-secret@"), {}),
        ("", {"OPENROUTER_API_KEY": "sk-secret\nmore"}),
    ],
)
def test_a_misplaced_key_is_not_echoed(tmp_path, extra, environment):
    with pytest.raises(ConfigError) as raised:
        checked_table(tmp_path, table_text(extra=extra), environment)
    assert "sk-secret" not in str(raised.value)


def test_a_further_engineer_cannot_have_a_contract_of_its_own(tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents/quick.md").write_text("---\n---\nBe quick.\n")
    with pytest.raises(ConfigError, match=r"routes.quick.role: .*agents/quick.md would be ignored"):
        checked_table(tmp_path, table_text(extra=further("quick")))


def test_the_reviewers_one_model_may_come_through_several_providers(tmp_path):
    text = table_text(
        reviewer=(REVIEWER, "local:judge"), limits="timeout_seconds = 1.5", extra=f"{LOCAL}free = true"
    )
    table = checked_table(tmp_path, text)
    assert len(table.routes["reviewer"].chain) == 2


@pytest.mark.parametrize(("name", "route_count"), [("default", 29), ("cli", 21), ("local", 3)])
def test_the_shipped_tables_keep_the_contracts(tmp_path, name, route_count):
    table = checked_table(tmp_path, (SHIPPED / f"routes/{name}.toml").read_text())
    assert len(table.routes) == route_count


def test_every_direct_link_of_the_default_table_has_a_current_list_price():
    table = load_table(SHIPPED / "routes/default.toml", {})
    links = {link for route in table.routes.values() for link in (*route.chain, *route.alternative)}
    direct = [(table.billed_by(link), link.model) for link in links if link.provider != "openrouter"]
    entries = {model: price_list.look_up(api.priced_as, model) for api, model in direct}
    assert [model for model, entry in entries.items() if not entry or entry.info.deprecated] == []


@pytest.mark.parametrize("name", ["default", "cli"])
def test_every_shipped_link_that_takes_an_effort_names_one(name):
    routes = load_table(SHIPPED / f"routes/{name}.toml", {}).routes.values()
    without = {
        link.model for route in routes for link in (*route.chain, *route.alternative) if not link.effort
    }
    assert without <= {"kimi-k2.6", "bytedance-seed/seedream-4.5"}
