"""A request that can search the web holds none of the task's files."""

import json

import pytest

from tests.support.dispatch import table_text
from tests.support.files import write
from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER
from tests.support.terminal import costing

pytestmark = pytest.mark.slow


def test_a_request_that_can_search_holds_none_of_the_tasks_files(terminal, provider):
    write(
        terminal.task,
        {"NOTES.md": "MARK-document", "agents/scout.md": "---\nevery: 1\n---\nYou are the scout."},
    )
    terminal.routes.write_text(table_text(extra='[routes.scout]\nchain = ["openrouter:acme/scout"]'))
    provider.script("acme/scout", ABSTAIN)
    provider.script(ENGINEER, costing(90) | {"why": "COST = 90"}, costing(101) | {"why": "COST = 101"})
    assert terminal.harness("steer", "Keep COST whole.", "--task", terminal.task).code == 0
    terminal.run(generations=3)
    searches = provider.sent_to("acme/scout")
    assert len(searches) == 3
    assert "Lower the cost." in prompt_of(searches[0])
    for private in ("COST", "MARK", "doubled", "checked ["):
        assert private not in json.dumps(searches)


def test_a_role_that_needs_the_files_cannot_search(terminal, provider):
    write(terminal.task, {"agents/falsifier.md": "---\nmode: web\n---\nYou are the falsifier."})
    assert "a request that can search the web holds none" in terminal.run().json["error"]
    assert provider.requests == []
