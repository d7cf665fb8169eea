"""Which files come first for a prompt that has no room for them all."""

import pytest

from harness.contracts.file_ranking import FileRanking, files_that_fit
from harness.files import File

TEXTS = {
    "README.md": "Words.",
    "perf.py": "import io\nfrom lib.web import render\n",
    "src/lib/__init__.py": "",
    "src/lib/a.py": "A = 1\n",
    "src/lib/io.py": "B = 1\n",
    "src/lib/text.py": "def slugify(): ...\nclass HtmlCutter: ...\n",
    "src/lib/web/__init__.py": "from .engine import render\n",
    "src/lib/web/engine.py": "def render(): ...\n",
    "native/main.c": '#include "table.h"\n',
    "native/table.h": "int find_row(int key);\n",
    "native/rows.c": "int find_row(int key)\n{\n}\n",
}
FILES = {path: File(text.encode()) for path, text in TEXTS.items()}


@pytest.mark.parametrize(
    ("request_text", "first"),
    [
        ("Speed up lib/text.py.", ["src/lib/text.py"]),
        ("Speed up lib.text.anything", ["src/lib/text.py"]),
        ("Speed up HtmlCutter", ["src/lib/text.py"]),
        ("make slugify faster", ["src/lib/text.py"]),
        ("make find_row faster", ["native/rows.c"]),
        ("cc native/main.c", ["native/main.c", "native/table.h"]),
        ("python perf.py", ["perf.py", "src/lib/web/__init__.py", "src/lib/web/engine.py"]),
    ],
)
def test_what_a_request_names_comes_first_and_then_its_imports(request_text, first):
    assert FileRanking(FILES, request_text).order(FILES)[: len(first)] == first


def test_edited_files_come_before_named_ones_and_empty_files_last():
    order = FileRanking(FILES, "See text.py").order(FILES, edited=["src/lib/a.py"])
    assert [*order[:2], order[-1]] == ["src/lib/a.py", "src/lib/text.py", "src/lib/__init__.py"]


def test_a_file_that_is_too_large_or_not_text_is_passed_over():
    files = {"large": File(b"x" * 500), "binary": File(b"\0"), "small": File(b"x")}
    assert files_that_fit(files, files, room=200) == ["small"]
