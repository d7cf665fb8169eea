"""The cheap table against a budget of one dollar, at list prices."""

from datetime import UTC, datetime

from harness.adapters.http import price_list
from harness.paths import SHIPPED
from harness.research.roles import load_roles
from harness.routing.table import load_table
from harness.routing.table_lookup import find_routes
from harness.spend.prices import PromptSize, TokenCeiling

PROMPT_BYTES = 40_000
OPENROUTER_MARKUP = 1.02 * 1.05


def test_each_engineer_and_its_judges_fit_well_within_a_dollar(tmp_path):
    assert find_routes("cheap") == SHIPPED / "routes/cheap.toml"
    table = load_table(find_routes("cheap"), {})
    assert list(load_roles(tmp_path, table).engineers) == ["engineer", "strong-engineer"]

    def reservation(route, link):
        entry = price_list.look_up(table.billed_by(link).priced_as or link.provider, link.model)
        assert entry
        assert not entry.info.deprecated
        rates = entry.rates(at=datetime.now(UTC), prompt_tokens=PROMPT_BYTES, has_media=False)
        ceiling = TokenCeiling(PromptSize(PROMPT_BYTES), route.max_output_tokens)
        return float(rates.worst_case(ceiling, None)) * OPENROUTER_MARKUP

    most = {
        name: max(reservation(route, link) for link in route.chain) for name, route in table.routes.items()
    }
    judges = most.pop("falsifier") + most.pop("reviewer")
    assert most["strong-engineer"] + judges < 0.45
    assert most["engineer"] + judges < 0.15
