"""Prompt templates. Each package keeps its own in a `templates` folder."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def render(package: str, name: str, /, **values: object) -> str:
    """Fill in a template of `harness.<package>`. A value that is missing is an error.

    Values are inserted as they are, and are never read as templates themselves. A line that holds only a
    `{% ... %}` tag leaves nothing in the text.
    """
    return _environment(package).get_template(name).render(values)


@cache
def _environment(package: str) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # late, since it is slow to import

    return Environment(
        loader=PackageLoader(f"harness.{package}"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
