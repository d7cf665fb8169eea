"""Totals are integer nano-dollars, rates are Decimal, and rounding goes against the spender."""

import math
import re
from decimal import Decimal

from harness.errors import ConfigError

NANOS_PER_USD = 10**9
MAX_USD = 10**8  # leaves sums far inside SQLite's 64-bit integers


def nanos(usd: Decimal) -> int:
    return math.ceil(usd * NANOS_PER_USD)


def as_usd(amount: int) -> Decimal:
    return Decimal(amount) / NANOS_PER_USD


def decimal_string(amount: int) -> str:
    """Exact dollars, for JSON."""
    return f"{as_usd(amount):f}"


def dollars(amount: int) -> str:
    """Dollars for people: to a hundredth of a cent, rounded up so that no cost reads as zero."""
    return re.sub(r"00$", "", f"${Decimal(-(-amount // 100_000)) / 10_000:,.4f}")


def parse_budget(typed: str) -> int:
    advice = "give the cap in US dollars, such as 200"
    text = typed.strip().removeprefix("$")
    if not text:
        raise ConfigError("no budget: give the cap in US dollars, with --budget 200 (for make, BUDGET=200)")
    if "," in text:
        raise ConfigError(f"the budget {typed!r} is ambiguous: write it with no comma, as in 1000 or 2.50")
    if re.match(r"0[0-9]", text):
        raise ConfigError(f"the budget {typed!r} looks like a dollar sign eaten by the shell: {advice}")
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text):
        raise ConfigError(f"the budget {typed!r} is not an amount: {advice}")
    if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise ConfigError(
            f"the budget {typed!r} is ambiguous: write thousands with no mark, and cents as in 2.50"
        )
    return budget_from(Decimal(text))


def budget_from(usd: Decimal | float | str) -> int:
    if isinstance(usd, str):
        return parse_budget(usd)
    is_number = isinstance(usd, int | float | Decimal) and not isinstance(usd, bool)
    if not is_number or not (exact := Decimal(str(usd))).is_finite() or exact < 0:
        raise ConfigError(f"the budget {usd!r} is not an amount: give the cap in US dollars, such as 200")
    if exact > MAX_USD:
        raise ConfigError(f"the budget {usd} is over the limit of ${MAX_USD:,}")
    return cap_nanos(exact)


def cap_nanos(usd: Decimal) -> int:
    """A cap rounds down."""
    return math.floor(usd * NANOS_PER_USD)
