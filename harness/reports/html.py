"""A page, as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from harness.reports.page import Section, describe_reference
from harness.text import without_controls

_FOLDER = Path(__file__).with_name("web")


@dataclass(frozen=True)
class Live:
    """What the dashboard adds."""

    menu: Sequence[tuple[str, str]]
    token: str | None = None

    def link(self, address: str) -> str:
        """The address of one of the dashboard's own pages, with the token that opens it."""
        if self.token is None:
            return address
        return f"{address}{'&' if '?' in address else '?'}token={self.token}"


def as_html(page: Section, live: Live | None = None) -> str:
    script = (_FOLDER / "live.js").read_text() if live else ""
    allowed = (
        f"script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'; connect-src 'self'"
    )
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; " + allowed * bool(live)
    return (
        without_controls(
            _template().render(page=page, live=live, script=Markup(script), policy=policy)
        ).lstrip()
        + "\n"
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["reference"] = describe_reference
    return environment.get_template("page.html")
