"""What a user can do about a link's error, as a run and `harness doctor` both tell it."""

from harness.adapters.links import Link
from harness.errors import AccountError, LinkError, TransientError
from harness.paths import SHIPPED
from harness.routing.table import RouteTable


def editable_table(table: RouteTable) -> str:
    """Name the file in which the user can change the table. A shipped one is not theirs to edit."""
    return f"a copy of {table.source}" if table.source.is_relative_to(SHIPPED) else str(table.source)


def fix_for(table: RouteTable, link: Link, error: LinkError) -> str:
    """Say what the user can do about a link's error."""
    api = table.billed_by(link)
    if isinstance(error, AccountError):
        if api:
            return f"check {api.key_variable} and its credit"
        return "wait, or raise a limit that the table sets"
    if isinstance(error, TransientError) and api:
        return f"check that {api.base_url} is right and can be reached"
    fix = f"correct or remove the link in {editable_table(table)}"
    if api and api.free:
        return f"give the server that model (for Ollama: ollama pull {link.model}), or {fix}"
    return fix
