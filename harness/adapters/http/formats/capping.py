"""Checks and edits of a request's body that every format uses to bound the request's cost.

A body may come from another program, so each check raises `UnavailableError` for a wrong shape.
"""

from harness.adapters.documents import Document, dig
from harness.adapters.links import Provider
from harness.errors import UnavailableError
from harness.text import one_line

MAX_SEARCHES = 3


def unbounded_error(what: str) -> UnavailableError:
    """Make the error for a part of a request whose cost has no limit."""
    return UnavailableError(
        f"{one_line(what)} has a cost that cannot be bounded, so the request was not sent"
    )


def refuse_fields(body: Document, *names: str) -> None:
    """Refuse a request that sets any of these fields."""
    for name in names:
        if body.get(name) not in (None, False):
            raise unbounded_error(name)


def require_among(body: Document, name: str, *allowed: str) -> None:
    """Refuse a request that sets this field to a value that is not allowed."""
    if body.get(name) not in (None, *allowed):
        raise unbounded_error(f"{name} = {body[name]!r}")


def hold_to_standard_tier(body: Document, provider: Provider) -> None:
    """Keep a request in one of OpenAI's formats off the dearer service tiers."""
    require_among(body, "service_tier", "auto", "default", "flex")
    if provider.priced_as == "openai" and body.get("service_tier") != "flex":
        body["service_tier"] = "default"  # left open, it follows the project's setting, which may be priority


def model_of(body: Document) -> str:
    """Return the model that a request names."""
    model = body.get("model")
    if not isinstance(model, str) or not model or one_line(model) != model:
        raise UnavailableError("the request names no model")
    return model


def positive_number(body: Document, name: str) -> int | None:
    """Return a field's whole number, or None if it is not set. Some servers take 0 or -1 as not set."""
    number = body.get(name)
    if number is None:
        return None
    if type(number) is not int:
        raise UnavailableError(f"{name} must be a whole number")
    return number if number > 0 else None


def clamp(body: Document, name: str, limit: int) -> int | None:
    """Set a field to at most `limit`. Returns its old value if that had to be lowered."""
    requested = positive_number(body, name) or limit
    body[name] = min(requested, limit)
    return requested if requested > limit else None


def ensure_object(body: Document, name: str) -> Document:
    """Return the object in a field, after putting an empty one there if there is none."""
    value = body.get(name) or {}
    if not isinstance(value, dict):
        raise UnavailableError(f"{name} must be an object")
    body[name] = value
    return value


def tools_in(body: object) -> list[Document]:
    """Return the tools that a request, or a part of one, defines."""
    tools = dig(body, "tools") or []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise UnavailableError("tools must be a list of objects")
    return tools
