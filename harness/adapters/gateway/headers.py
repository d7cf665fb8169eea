"""The headers that the gateway passes on in each direction. It drops all others."""

from collections.abc import Mapping

_REQUEST_PREFIXES = (
    "anthropic-",
    "openai-beta",
    "originator",
    "session-id",
    "user-agent",
    "x-codex-",
    "x-openai-",
)
_RESPONSE_PREFIXES = (
    "content-type",
    "request-id",
    "retry-after",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
)


def request_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return those of a program's headers that go on to the provider."""
    return _starting_with(_REQUEST_PREFIXES, headers)


def response_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return those of a provider's headers that go back to the program."""
    return _starting_with(_RESPONSE_PREFIXES, headers)


def _starting_with(prefixes: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.startswith(prefixes) and value.isascii()}
