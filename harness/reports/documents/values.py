"""How every document writes a time and an amount."""

from datetime import UTC, datetime

from harness.spend.money import decimal_string

JsonObject = dict[str, object]


def iso_time(seconds: float | None) -> str | None:
    """Write a Unix time in ISO 8601, in UTC and to the second."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def optional_usd(amount: int | None) -> str | None:
    return None if amount is None else decimal_string(amount)
