"""A newcomer's likely mistakes: each gets its cause and its fix."""

import shlex

import pytest

from tests.support.provider import Raw

pytestmark = pytest.mark.slow

REHEARSE = "run project --budget 5 --rehearse"


@pytest.mark.parametrize(
    ("command", "cause", "fix"),
    [
        ("run nowhere --budget 5", "nowhere: not found", "harness init"),
        ("run project/bench.py --budget 5", "not a folder", "name the task's folder"),
        (f"{REHEARSE} --bench python3 bench.py", "extra argument", "needs quotes"),
        (f"{REHEARSE} --bench 'pyton bench.py'", "pyton is not on your PATH", "correct its name"),
        (f"{REHEARSE} --bench 'python3 bnch.py'", "has no bnch.py", "correct the path"),
        (f"{REHEARSE} --bench 'python3 bench.py' --maximize", "the score is seconds", "--metric"),
        ("quick 'Add a flag.'", "is in no git repository", "git init"),
    ],
)
def test_a_mistake_in_a_command(terminal, command, cause, fix):
    (terminal.project / "bench.py").write_text("import library\n")
    (terminal.project / "library.py").write_text("x = 1\n")
    result = terminal.harness(*shlex.split(command))
    assert result.code == 2
    assert cause in result.err
    assert fix in result.err


def test_a_key_that_is_refused_or_missing(terminal, provider):
    provider.pages["/key"] = Raw(401)
    assert "To go on, check OPENROUTER_API_KEY" in terminal.run().err
    del terminal.environment["OPENROUTER_API_KEY"]
    missing = terminal.run().err
    assert "To go on, set up one of the links below" in missing
    assert "OPENROUTER_API_KEY is not set" in missing
    assert "has a score yet" in terminal.harness("export", "--to", "best").err
