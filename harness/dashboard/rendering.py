"""Drawing the dashboard's pages as HTML. The blocks that it shares with the reports are drawn as there."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zlib import crc32

from jinja2 import Environment
from markupsafe import Markup

from harness.dashboard.addresses import address, show_address
from harness.dashboard.cells import Badge, Command, Link, SortLink
from harness.dashboard.highlighting import SourceListing, highlighted
from harness.ledger.scope import Scope
from harness.reports.page import IdCell, Listing, RequestIdCell, RunIdCell
from harness.reports.phrases import Amount
from harness.reports.render.html import (
    CHART_SCRIPTS,
    STYLE_SHEET,
    WEB_FOLDER,
    BlockWriter,
    html_environment,
    read_asset,
    security_policy,
)
from harness.spend.money import aligned_dollars
from harness.text import clean_text, without_controls

_FOLDER = Path(__file__).parent
_PUBLIC_SCRIPTS = (
    *CHART_SCRIPTS,
    WEB_FOLDER / "vendor/idiomorph-0.8.0/idiomorph.min.js",
    *(_FOLDER / "web" / name for name in ("updating.js", "sorting.js", "pages.js")),
)
_PRIVATE_SCRIPTS = (*_PUBLIC_SCRIPTS, _FOLDER / "web/forms.js")


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a page shows below the menu."""

    title: str
    template: str
    values: Mapping[str, object] = field(default_factory=dict)
    scope: Scope | None = None
    """What the page is about, and so what its tabs lead to."""
    tab: str = ""
    """The path of the tab that it belongs under."""


def as_fragment(content: Content, frame: object) -> str:
    """Draw the part of a page that changes. With no `frame`, it is for the public view."""
    template = _environment().get_template(content.template)
    html = template.render(**content.values, title=content.title, frame=frame, writer=_LiveWriter())
    return clean_text(without_controls(html))


def as_document(fragment: str, *, title: str, is_public: bool) -> str:
    """Put a fragment in a whole page. That holds its own styles and scripts, and so loads nothing."""
    return (
        _environment()
        .get_template("document.html")
        .render(
            title=title,
            fragment=Markup(fragment),
            style=_style(),
            scripts=_scripts(is_public),
            is_public=is_public,
        )
    )


def locked_document() -> str:
    """Return the page for a browser that has not shown the token. It says nothing about the ledger."""
    fragment = _environment().get_template("locked.html").render()
    return as_document(fragment, title="harness", is_public=False)


@cache
def content_security_policy(*, is_public: bool) -> str:
    """Return a policy under which a page runs only our own scripts and styles, and talks only to us."""
    return f"{security_policy(_style(), _scripts(is_public))}; connect-src 'self'; frame-ancestors 'none'"


class _LiveWriter(BlockWriter):
    """Draws the blocks of one page with links, and with the ids by which an update finds each part again."""

    def __init__(self) -> None:
        self._times_named = Counter[tuple[str, ...]]()

    def identity(self, *names: str) -> Markup:
        self._times_named[names] += 1
        checksum = crc32(ascii((names, self._times_named[names])).encode())
        return Markup(f' id="part-{checksum:08x}"')

    def header(self, text: str) -> str:
        if isinstance(text, SortLink):
            link = Markup('<a href="{}" data-order="{}">{}</a>')
            return link.format(text.address, text.order or "", text)
        return text

    def cell(self, text: str) -> str:
        match text:
            case Link():
                return _anchor(text, text.address)
            case RunIdCell():
                return _anchor(text, address("/", run=text))
            case RequestIdCell():
                return _anchor(text, show_address(text, raw=1))
            case IdCell():
                return _anchor(text, show_address(text))
            case Badge():
                return Markup('<span class="badge {}">{}</span>').format(text.tone, text)
            case Command():
                return Markup("<code>{}</code>").format(text)
            case Amount():
                return Markup('<span title="{}">{}</span>').format(text, aligned_dollars(text.nanos))
        return text

    def lines(self, listing: Listing) -> Markup:
        if isinstance(listing, SourceListing):
            return highlighted(listing.text, listing.file_name)
        return super().lines(listing)


def _anchor(text: str, target: str) -> Markup:
    return Markup('<a href="{}">{}</a>').format(target, text)


def _scripts(is_public: bool) -> list[Markup]:
    return [read_asset(path) for path in (_PUBLIC_SCRIPTS if is_public else _PRIVATE_SCRIPTS)]


def _style() -> Markup:
    return read_asset(STYLE_SHEET) + read_asset(_FOLDER / "web/dashboard.css")


@cache
def _environment() -> Environment:
    environment = html_environment(_FOLDER / "templates")
    environment.globals["address"] = address
    return environment
