"""Reading a budget, and showing amounts of money."""

import pytest

from harness.errors import ConfigError
from harness.spend.money import dollars, parse_budget


@pytest.mark.parametrize("typed", ["200", "$200", "200.00", " 200 ", "200."])
def test_a_budget_may_be_written_in_several_ways(typed):
    assert parse_budget(typed) == 200 * 10**9


@pytest.mark.parametrize(
    "typed", ["", "$", "-1", "inf", "nan", "1e3", "1,000", "2,50", "1.000", "00", "ten", "9" * 30]
)
def test_a_budget_that_is_no_plain_amount_is_refused(typed):
    with pytest.raises(ConfigError, match="budget"):
        parse_budget(typed)


@pytest.mark.parametrize(
    ("amount", "shown"), [(0, "$0.00"), (1, "$0.0001"), (1_500_000_000, "$1.50"), (10**12, "$1,000.00")]
)
def test_amounts_round_up_so_that_no_cost_is_shown_as_zero(amount, shown):
    assert dollars(amount) == shown
