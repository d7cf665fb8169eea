"""Filling in the research templates.

The journal knows a call by its brief's subject. The reviewer's subject holds the text of reviewer.j2 and of
cases/outcomes.j2, so a change of one byte there can make a resumed run pay again for an answer that it has.
"""

from harness.contracts.brief import as_data
from harness.research.prompts import labels
from harness.templates import render


def render_prompt(name: str, /, **values: object) -> str:
    """Fill in a file of `templates/`.

    Beside `values`, every template has the module `labels`, and the function `data(label, text)`, which
    marks text as data and not instructions.
    """
    return render("research.prompts", name, labels=labels, data=_data_block, **values)


def _data_block(label: str, text: str) -> str:
    # The template's own line supplies the last line feed.
    return as_data(label, text).removesuffix("\n")
