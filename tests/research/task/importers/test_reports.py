"""What the roles and the user are told about an imported task."""

import json

import pytest

from tests.support.files import write
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER
from tests.support.terminal import proposes

pytestmark = pytest.mark.slow


EVALUATOR_START = "import runpy\ndef evaluate(path):\n    value = runpy.run_path(path)['value']\n"


def use_openevolve_task(terminal, evaluator):
    terminal.task = terminal.project
    write(terminal.task, {"initial_program.py": "value = 1\n", "evaluator.py": evaluator})


def test_the_start_the_briefs_and_the_report_say_what_is_averaged(terminal, provider):
    use_openevolve_task(terminal, EVALUATOR_START + "    return {'count': value, 'seconds': 1.0}")
    provider.script(ENGINEER, proposes("value = 3\n", "initial_program.py"))
    result = terminal.run()
    assert result.json["best_score"] == 2
    assert result.json["mean_of"] == ["count", "seconds"]
    assert result.json["self_reported"] is True
    assert "the mean of count, seconds" in result.err
    assert "the mean of count, seconds" in " ".join(terminal.harness("report").out.split())
    assert "combined_score" not in json.dumps(provider.requests)
    assert "averaged>\ncount, seconds" in prompt_of(provider.sent_to(ENGINEER)[0])
    for judge in (FALSIFIER, REVIEWER):
        assert "count = 3\nseconds = 1.0" in prompt_of(provider.sent_to(judge)[0])


def test_the_judges_are_pointed_at_code_that_reaches_for_the_evaluator(terminal, provider):
    use_openevolve_task(terminal, EVALUATOR_START + "    return {'combined_score': value}")
    provider.script(ENGINEER, proposes("import sys\nvalue = 3\nsys._getframe()\n", "initial_program.py"))
    terminal.run()
    for judge in (FALSIFIER, REVIEWER):
        assert "initial_program.py:3: sys._getframe()" in prompt_of(provider.sent_to(judge)[0])


def test_an_evaluator_that_never_opens_the_candidate_is_refused(terminal, provider):
    use_openevolve_task(
        terminal, "from initial_program import value\nevaluate = lambda _: {'combined_score': value}"
    )
    assert "no edit can reach the score" in terminal.run().json["error"]
    assert provider.requests == []
