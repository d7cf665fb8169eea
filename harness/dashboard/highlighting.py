"""Source code as HTML, coloured by its language."""

from dataclasses import dataclass
from functools import lru_cache

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from harness.reports.page import Listing

_MAX_HIGHLIGHTED_CHARACTERS = 100_000  # a longer text would hold up its page
_CACHED_TEXTS = 32


@dataclass(frozen=True, kw_only=True)
class SourceListing(Listing):
    """The text of a file, whose name says which language it is in."""

    file_name: str


@lru_cache(maxsize=_CACHED_TEXTS)
def highlighted(text: str, file_name: str) -> Markup:
    """Return the text, escaped, with an element for each line so that the style sheet can number them."""
    lines = _coloured(text, file_name).removesuffix("\n").split("\n")
    return Markup("".join(f'<span class="line">{line}\n</span>' for line in lines))


def _coloured(text: str, file_name: str) -> str:
    if len(text) > _MAX_HIGHLIGHTED_CHARACTERS:
        return str(escape(text))
    try:
        lexer = get_lexer_for_filename(file_name, stripnl=False)
    except ClassNotFound:
        return str(escape(text))
    return str(highlight(text, lexer, HtmlFormatter(nowrap=True, classprefix="code-")))
