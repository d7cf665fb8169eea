"""Amounts of money: converting them, showing them, and reading a budget.

Totals are integer nano-dollars, and rates are `Decimal`. Rounding goes against the spender: a cost rounds up,
and a cap rounds down.
"""

import math
import re
from decimal import Decimal

from harness.errors import ConfigError

NANOS_PER_USD = 10**9
MAX_USD = 10**8  # leaves sums far inside SQLite's 64-bit integers

# People are shown amounts in steps of a hundredth of a cent.
_STEPS_PER_USD = 10_000
_NANOS_PER_STEP = NANOS_PER_USD // _STEPS_PER_USD

_BUDGET_ADVICE = "give the cap in US dollars, such as 200"
_PLAIN_AMOUNT = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
# A shell turns an unquoted $200 into 00.
_LEADING_ZERO = re.compile(r"0[0-9]")
# In much of the world, 1.000 means a thousand.
_DOT_FOR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")


def nanos(usd: Decimal) -> int:
    """Convert a cost to nano-dollars, rounding up."""
    return math.ceil(usd * NANOS_PER_USD)


def cap_nanos(usd: Decimal) -> int:
    """Convert a cap to nano-dollars, rounding down."""
    return math.floor(usd * NANOS_PER_USD)


def as_usd(amount: int) -> Decimal:
    """Convert nano-dollars to exact dollars."""
    return Decimal(amount) / NANOS_PER_USD


def decimal_string(amount: int) -> str:
    """Format nano-dollars as exact dollars for JSON, as in "1.5"."""
    return f"{as_usd(amount):f}"


def dollars(amount: int) -> str:
    """Format nano-dollars for people, as in "$1.50" or "$0.0001".

    The amount is rounded up to a hundredth of a cent, so that no cost reads as zero.
    """
    return aligned_dollars(amount).removesuffix("00")


def aligned_dollars(amount: int) -> str:
    """Like `dollars`, but always with four places, for a column of figures."""
    steps, remainder = divmod(amount, _NANOS_PER_STEP)
    if remainder:
        steps += 1
    return f"${Decimal(steps) / _STEPS_PER_USD:,.4f}"


def parse_budget(typed: str) -> int:
    """Read a budget that a user typed, and return it in nano-dollars. Anything ambiguous is refused."""
    text = typed.strip().removeprefix("$")
    if not text:
        raise ConfigError("no budget: give the cap in US dollars, with --budget 200 (for make, BUDGET=200)")
    if "," in text:
        raise ConfigError(f"the budget {typed!r} is ambiguous: write it with no comma, as in 1000 or 2.50")
    if _LEADING_ZERO.match(text):
        raise ConfigError(
            f"the budget {typed!r} looks like a dollar sign eaten by the shell: {_BUDGET_ADVICE}"
        )
    if not _PLAIN_AMOUNT.fullmatch(text):
        raise ConfigError(f"the budget {typed!r} is not an amount: {_BUDGET_ADVICE}")
    if _DOT_FOR_THOUSANDS.fullmatch(text):
        raise ConfigError(
            f"the budget {typed!r} is ambiguous: write thousands with no mark, and cents as in 2.50"
        )
    return budget_from(Decimal(text))


def budget_from(usd: Decimal | float | str) -> int:
    """Check a budget that is given in dollars, as a number or as text, and return it in nano-dollars."""
    if isinstance(usd, str):
        return parse_budget(usd)
    is_number = isinstance(usd, int | float | Decimal) and not isinstance(usd, bool)
    exact = Decimal(str(usd)) if is_number else None
    if exact is None or not exact.is_finite() or exact < 0:
        raise ConfigError(f"the budget {usd!r} is not an amount: {_BUDGET_ADVICE}")
    if exact > MAX_USD:
        raise ConfigError(f"the budget {usd} is over the limit of ${MAX_USD:,}")
    return cap_nanos(exact)
