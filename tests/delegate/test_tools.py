"""A delegated task on a link with tools, which works on a copy of the current folder."""

import json
import re
from pathlib import Path

import pytest

from tests.delegate.helpers import DEFAULT_ROUTES, FIRST, write_route
from tests.support.files import PRIVATE_KEY
from tests.support.formats import Tool, tool_results
from tests.support.pairing import differences, everything_in, make_repository
from tests.support.provider import ENGINEER, Raw

pytestmark = pytest.mark.slow

EDIT = Tool("edit", {"path": "sum.py", "old": "a + b", "new": "b + a"})
FINISH = Tool("finish", {"text": "Done."})


@pytest.fixture
def before(terminal):
    make_repository(terminal)
    write_route(terminal, "implement", FIRST)
    return everything_in(terminal)


def implement(terminal, *extra):
    return terminal.delegate("implement", "Swap them.", "--driver", "none", *extra, cwd=terminal.project)


def kept_aside(result):
    return Path(re.search(r"are in (\S+)", result.json["error"])[1])


def test_an_openrouter_key_is_enough_to_write_all_but_secret_and_ignored_files(terminal, provider, before):
    model = next(link.model for link in DEFAULT_ROUTES["implement"].chain if link.provider == "openrouter")
    forbidden = [
        Tool("edit", {"path": name, "old": "", "new": "x"}) for name in (".env", "new.log", "id_rsa")
    ]
    key = Tool("edit", {"path": "notes.txt", "old": "", "new": PRIVATE_KEY.format("")})
    command = Tool("run", {"command": "cat .env build.log; rm old.txt; echo x | tee made.txt build.log"})
    provider.script_turns(model, [EDIT, key, command], forbidden, FINISH)
    arguments = ("delegate", "implement", "Swap them.", "--driver", "none", "--write")
    result = terminal.harness(*arguments, cwd=terminal.project)
    assert result.out == "Done.\n"
    assert "changed: made.txt, old.txt, sum.py" in result.err
    assert differences(before, everything_in(terminal)) == ["made.txt", "old.txt", "sum.py"]
    assert (terminal.project / "sum.py").read_bytes() == before["sum.py"].replace(b"a + b", b"b + a")
    assert all("is not editable" in text for text in tool_results(provider.requests[-1])[-3:])
    assert not re.search("unfinished (.env|build.log)", json.dumps(provider.requests))


def test_without_the_flag_it_only_reads(terminal, provider, before):
    provider.script_turns(ENGINEER, [EDIT, Tool("run", {"command": "rm old.txt; cat sum.py"})], FINISH)
    result = implement(terminal)
    assert "--write was not given" in result.err
    assert "has no tools" not in result.err
    assert "my own note" in tool_results(provider.requests[-1])[1]
    assert everything_in(terminal) == before


def test_a_model_that_takes_no_tools_is_not_asked_to_write(terminal, provider, before):
    assert "it takes no tools" in implement(terminal, "--write").json["error"]
    assert provider.requests == []


def test_a_model_that_takes_no_tools_is_said_to_have_seen_no_file(terminal, provider, before):
    provider.script(ENGINEER, "A guess.")
    assert "saw only the prompt" in implement(terminal).err


@pytest.mark.parametrize("ending", [Tool("read", {"path": "."}), Raw(404)], ids=["no turns", "no link"])
def test_unfinished_work_is_kept_outside_the_folder(terminal, provider, before, ending):
    terminal.routes.write_text(f'[routes.implement]\nmax_turns = 2\nchain = ["{FIRST}"]')
    provider.script_turns(ENGINEER, EDIT, ending)
    result = implement(terminal, "--write")
    assert result.code == 4
    assert everything_in(terminal) == before
    assert "b + a" in (kept_aside(result) / "sum.py").read_text()


def test_a_file_that_the_user_edits_meanwhile_is_not_overwritten(terminal, provider, before):
    def user_types(_request):
        (terminal.project / "sum.py").write_text("typed meanwhile")
        return Raw(429)  # a failed attempt must not be blamed for that change

    provider.script_turns(ENGINEER, EDIT, user_types, FINISH)
    result = implement(terminal, "--write")
    assert "changed since the work began: sum.py" in result.json["error"]
    assert (terminal.project / "sum.py").read_text() == "typed meanwhile"
    assert "b + a" in (kept_aside(result) / "sum.py").read_text()


def test_the_words_before_a_malformed_call_are_not_the_answer(terminal, provider, before):
    ending = {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}
    choice = {"message": {"role": "assistant", "content": "Now the tests."}, **ending}
    provider.script_turns(ENGINEER, EDIT, Raw(200, {"choices": [choice]}), FINISH)
    assert implement(terminal, "--write").json["text"] == "Done."
    assert "was malformed, and was not run" in json.dumps(provider.requests[-1])
