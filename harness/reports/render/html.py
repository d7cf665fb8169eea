"""A page as one HTML file that needs nothing else. The template, styles and script are in `web`."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from harness.reports.page import ChartPoint, IdCell, RequestIdCell, RunIdCell, Section, describe_reference
from harness.text import without_controls

_WEB_FOLDER = Path(__file__).with_name("web")


class MenuItem(NamedTuple):
    """A link in the dashboard's menu."""

    label: str
    address: str


@dataclass(frozen=True, kw_only=True)
class Navigation:
    """What the dashboard adds to a page: a menu, and the token that its links need."""

    menu: Sequence[MenuItem] = ()
    token: str | None = None

    def link(self, address: str) -> str:
        """Return the address of one of the dashboard's own pages, with the token that opens it."""
        if self.token is None:
            return address
        separator = "&" if "?" in address else "?"
        return f"{address}{separator}token={self.token}"


def as_html(page: Section, navigation: Navigation | None = None) -> str:
    """Render a page. With `navigation` it is for the dashboard, so it has links and refreshes itself."""
    script = (_WEB_FOLDER / "live.js").read_text() if navigation else ""
    html = _template().render(
        page=page, navigation=navigation, script=Markup(script), policy=_content_security_policy(script)
    )
    return without_controls(html).lstrip() + "\n"


def _content_security_policy(script: str) -> str:
    """Return a policy that lets the page load nothing, and run no script but this one."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    if script:
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        policy += f"script-src 'sha256-{script_hash}'; connect-src 'self'"
    return policy


def _svg_points(points: Sequence[ChartPoint]) -> str:
    return " ".join(f"{point.x},{point.y}" for point in points)


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_WEB_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["reference"] = describe_reference
    environment.filters["svg_points"] = _svg_points
    environment.tests["id_cell"] = lambda cell: isinstance(cell, IdCell)
    environment.tests["run_id_cell"] = lambda cell: isinstance(cell, RunIdCell)
    environment.tests["request_id_cell"] = lambda cell: isinstance(cell, RequestIdCell)
    return environment.get_template("page.html")
