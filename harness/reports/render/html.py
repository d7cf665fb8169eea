"""Blocks as HTML, and a page as one file that needs nothing else. Templates, styles and scripts are in `web`.

The dashboard draws its blocks with the same templates, and a `BlockWriter` of its own that adds links.
"""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.reports.page import ChartsBlock, Listing, Section, describe_reference
from harness.text import without_controls

WEB_FOLDER = Path(__file__).with_name("web")
STYLE_SHEET = WEB_FOLDER / "style.css"
CHART_SCRIPTS = (WEB_FOLDER / "vendor/chart.js-4.6.4/chart.umd.min.js", WEB_FOLDER / "charts.js")

_DIFF_STYLES = {"+": "added", "-": "removed", "@": "hunk"}
_DIFF_HEADERS = ("diff --git ", "index ", "--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null")


class BlockWriter:
    """Writes the parts of blocks that differ between a saved file and a live page. This is for the file.

    The templates escape whatever is returned, unless it is `Markup`.
    """

    def identity(self, *names: str) -> Markup:
        """Return the attributes that tell an element from its neighbours."""
        return Markup()

    def header(self, text: str) -> str:
        return text

    def cell(self, text: str) -> str:
        return text

    def lines(self, listing: Listing) -> Markup:
        if not listing.is_diff:
            return Markup.escape(listing.text)
        span = Markup('<span class="{}">{}</span>')
        lines = listing.text.splitlines(keepends=True)
        return Markup().join(span.format(_diff_style(line), line) for line in lines)


def as_html(page: Section) -> str:
    """Render a page as a file. Its only scripts are those that draw its charts, if it has any."""
    has_charts = any(isinstance(block, ChartsBlock) and block.charts for block in page.blocks)
    scripts = [read_asset(path) for path in CHART_SCRIPTS] if has_charts else []
    style = read_asset(STYLE_SHEET)
    html = (
        _template_environment()
        .get_template("page.html")
        .render(
            page=page,
            writer=BlockWriter(),
            style=style,
            scripts=scripts,
            policy=security_policy(style, scripts),
        )
    )
    return without_controls(html).lstrip() + "\n"


def security_policy(style: str, scripts: Sequence[str]) -> str:
    """Return a Content-Security-Policy under which a page loads nothing, and has no other style or script."""
    script_sources = " ".join(map(_hash_source, scripts)) or "'none'"
    return (
        f"default-src 'none'; script-src {script_sources}; style-src {_hash_source(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


@cache
def read_asset(path: Path) -> Markup:
    """Read a script or a style sheet of the package, to be put inside a page."""
    return Markup(path.read_text(encoding="utf-8"))


def html_environment(*folders: Path) -> Environment:
    """Make an environment for the templates in `folders`, which may import `blocks.html`."""
    environment = Environment(
        loader=FileSystemLoader([*folders, WEB_FOLDER]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["reference"] = describe_reference
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


_template_environment = cache(html_environment)


def _diff_style(line: str) -> str:
    return "file" if line.startswith(_DIFF_HEADERS) else _DIFF_STYLES.get(line[0], "")


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
