"""When a check holds a change back."""

import sys
import venv
from pathlib import Path

import pytest

from tests.pair.helpers import (
    ADDS_A_FILE,
    BREAKS_SUM,
    MENDS_SUM,
    implement,
    implement_once,
    prompts_to,
    script_roles,
)
from tests.support.files import write
from tests.support.pairing import implemented

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("repository")]


def test_checks_have_the_repositorys_own_environment_and_import_the_change(terminal, provider):
    venv.create(terminal.project / ".venv", symlinks=True)
    (terminal.project / ".venv/.gitignore").write_text("*")
    (terminal.project / ".gitignore").write_text(".venv\n")
    (next(terminal.project.glob(".venv/lib/*/site-packages")) / "installed.py").touch()
    script_roles(provider, implementer=[BREAKS_SUM, MENDS_SUM])
    check = "python -c 'import installed, sum; assert sum.add(1, 2) == 3'"
    result = implement(terminal, "--check", check).json
    assert result["checks"][0]["fault"] is None
    assert result["applied"] is True
    assert len(prompts_to(provider, "implementer")) == 2


def test_a_check_gets_a_program_that_it_names_after_its_first_word(terminal, provider):
    program = terminal.home / "tools/my-linter"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho linted\n")
    program.chmod(0o755)
    terminal.environment["PATH"] = f"{program.parent}:{terminal.environment['PATH']}"
    script_roles(provider, implementer=[ADDS_A_FILE])
    result = implement(terminal, "--check", "cd . && STRICT=1 my-linter").json
    assert result["checks"][0]["output"] == "linted\n"
    assert result["applied"] is True


SUITE = """\
import unittest
from sum import add
class Sums(unittest.TestCase):
    def test_a_known_fault(self):
        self.assertEqual(add("1", "1"), 2)
    def test_small(self):
        self.assertEqual(add(1, 2), 3)
"""


@pytest.fixture
def suite(terminal, repository):
    """A test suite in the repository, with one test that passes and one that fails."""
    write(terminal.project, {"test_sum.py": SUITE})
    terminal.environment["PATH"] = f"{Path(sys.executable).parent}:{terminal.environment['PATH']}"


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize("check", ["pytest -q", "cd . && python -m pytest 2>&1", "python -m unittest"])
def test_a_suite_with_one_old_failure_lets_through_only_a_change_that_adds_none(terminal, provider, check):
    script_roles(provider, implementer=[BREAKS_SUM, ADDS_A_FILE])
    held_back = implement_once(terminal, check)
    assert held_back.code == 4
    assert "test_small" in held_back.json["checks"][0]["why_not_excused"]
    assert b"a + b" in (terminal.project / "sum.py").read_bytes()
    applied = implement_once(terminal, check).json
    assert applied["applied"]
    assert applied["checks"][0]["excused"]


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    "check",
    [
        "false",
        "pytest -q -x",
        "python -m unittest -f",
        "pytest -q -k fault && pytest -q -k small",
        "env pytest -q -k fault; exit 1",
    ],
)
def test_a_failure_that_may_hide_another_is_not_excused(terminal, provider, check):
    script_roles(provider, implementer=[BREAKS_SUM])
    result = implement_once(terminal, check)
    assert result.json["verdict"] == "fails_a_check"
    assert "a check fails already" in result.err


@pytest.mark.usefixtures("suite")
def test_a_test_that_is_taken_out_is_no_excuse(terminal, provider):
    script_roles(provider, implementer=[implemented(("test_sum.py", "def test_small", "def small"))])
    assert (
        "0 tests pass, where 1 did"
        in implement_once(terminal, "pytest -q").json["checks"][0]["why_not_excused"]
    )


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    ("needs", "lacks"),
    [('open(".env")', ".env"), ('__import__("subprocess").run(["git", "status"], check=True)', ".git")],
)
def test_a_test_that_fails_for_what_the_copy_lacks_is_no_old_failure(terminal, provider, needs, lacks):
    write(terminal.project, {"test_sum.py": SUITE.replace('self.assertEqual(add("1", "1"), 2)', needs)})
    [check] = implement_once(terminal, "pytest -q").json["checks"]
    assert check["why_not_excused"] == f"it may need {lacks}, which the copy lacks"


def test_a_check_that_failed_before_may_be_mended(terminal):
    assert implement_once(terminal, "test -f new/sub.py").json["applied"]
