"""The addresses of the dashboard's pages. None holds the token, so any can be kept or passed on."""

from urllib.parse import quote, urlencode


def address(path: str, **query: object) -> str:
    """Return an address with a query, less the values that are None or empty."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, safe='/')}" if given else path


def show_address(wanted_id: str, **query: object) -> str:
    """Return the address of a candidate or a call."""
    return address(f"/show/{quote(wanted_id, safe='')}", **query)
