"""Bad input is refused with its cause, and files as people save them read like clean ones."""

import codecs
import json

import pytest

from harness.contracts.edits import BadEditError
from harness.contracts.envelopes.base import Edit
from harness.errors import ConfigError
from harness.paths import SHIPPED
from harness.research.roles import load_roles
from harness.research.task.edit_rules import apply_edits
from harness.research.task.model import load_task
from harness.routing.table import load_table
from harness.spend.money import dollars, parse_budget
from tests.support.dispatch import table_text
from tests.support.provider import ENGINEER, FALSIFIER, KEY, REVIEWER
from tests.support.terminal import PROGRAM, TASK, write_task

LOCAL = '[providers.local]\napi = "openai"\nbase_url = "http://127.0.0.1:1/v1"\n'


def checked_table(folder, text, environment=None):
    (folder / "table.toml").write_text(text)
    table = load_table(folder / "table.toml", environment or {})
    load_roles(folder, table)
    return table


@pytest.mark.parametrize(
    ("spoil", "arguments", "cause"),
    [
        (None, ["--budget", ""], "no budget"),
        (None, ["--budget", "-5"], "not an amount"),
        (None, ["--width", "0"], "--width"),
        (None, ["--minutes", "nan"], "minutes"),
        (None, ["--widht", "2"], "--width"),
        (None, ["--routes", "nowhere"], "one of: cli, default, local"),
        (None, ["--ledger", "/dev/null/ledger"], "cannot open the ledger"),
        (lambda terminal: terminal.routes.write_text("[routes"), [], "routes.toml: not valid TOML"),
        (lambda terminal: (terminal.task / "task.toml").unlink(), [], "task.toml: not found"),
        (
            lambda terminal: write_task(terminal.task, **{"agents/reviewer.md": "Judge."}),
            [],
            "reviewer.md: a contract",
        ),
        (lambda terminal: terminal.change("program.py", "n + n", "n"), [], "no valid score: checked"),
        (lambda terminal: terminal.change("score.py", "valid =", "1/0; valid ="), [], "ZeroDivisionError"),
        (lambda terminal: terminal.change("score.py", "json.dumps", "str"), [], "the scorer's last line"),
        (lambda terminal: terminal.change("task.toml", '["python"', '["pythn"'), [], "pythn"),
        (
            lambda terminal: terminal.change("task.toml", "goal", 'python = "/no/python"\ngoal'),
            [],
            "was not found",
        ),
        (
            lambda terminal: write_task(terminal.task, **{"run.sh": KEY}),
            [],
            "run.sh holds the value of OPENROUTER_API_KEY",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_names_the_cause_and_spends_nothing(terminal, provider, spoil, arguments, cause):
    if spoil:
        spoil(terminal)
    result = terminal.run(*arguments)
    assert result.code == 2
    assert provider.requests == []
    assert cause in result.err
    assert cause in result.json["error"]


@pytest.mark.parametrize("typed", ["200", "$200", "200.00", " 200 ", "200."])
def test_budgets(typed):
    assert parse_budget(typed) == 200 * 10**9


@pytest.mark.parametrize(
    "typed", ["", "$", "-1", "inf", "nan", "1e3", "1,000", "2,50", "1.000", "00", "ten", "9" * 30]
)
def test_budgets_that_are_refused(typed):
    with pytest.raises(ConfigError, match="budget"):
        parse_budget(typed)


def test_no_cost_is_shown_as_zero():
    assert [dollars(n) for n in (0, 1, 1_500_000_000, 10**12)] == ["$0.00", "$0.0001", "$1.50", "$1,000.00"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table_text(limits="timeout_second = 1"), "routes.engineer: unknown key .* 'timeout_seconds'"),
        (table_text(limits="max_output_tokens = 0"), "routes.engineer.max_output_tokens"),
        (table_text(limits="budget_usd = nan"), "routes.engineer.budget_usd"),
        (table_text(engineer=()), "routes.engineer.chain"),
        (table_text(engineer=('{ link = "no-colon" }',)), r"routes.engineer.chain\[0\]: a link is"),
        (table_text(engineer=("openruter:m",)), r"chain\[0\]: unknown provider .* 'openrouter'"),
        (table_text(engineer=('{ link = "openrouter:a/b", effort = "huge" }',)), r"chain\[0\].effort"),
        (table_text().replace("reviewer", "reveiwer"), "routes.reveiwer: no such role.*did you mean"),
        (table_text().partition("[routes.reviewer]")[0], "routes.reviewer: missing"),
        (table_text(reviewer=(REVIEWER, FALSIFIER)), "routes.reviewer.chain: .*substitution: never"),
        (table_text(reviewer=(REVIEWER, f"{REVIEWER}-0528")), "substitution: never"),
        (table_text(falsifier=("acme/other",)), "routes.falsifier.chain: .*independent_of: engineer"),
        (table_text(engineer=(ENGINEER, "crux/kin")), "independent_of"),
        (table_text(falsifier=(f'{{ link = "openrouter:{ENGINEER}", vendor = "x" }}',)), "independent_of"),
        (
            table_text(("anthropic/claude-a",), ("local:claude-b",), extra=f"{LOCAL}free = true"),
            "independent_of",
        ),
        (
            table_text(("meta-llama/llama-3",), ("local:Meta-Llama-4",), extra=f"{LOCAL}free = true"),
            "independent_of",
        ),
        (table_text(engineer=("local:m",), extra=LOCAL), "local:m has no price"),
        (table_text(extra='[prices."openrouter:a/b"]\ninput = -1\noutput = 1'), "prices.*input"),
        (table_text(extra='[prices."openrouter:a/b"]\ninput = 0\noutput = 0'), "free = true"),
        (table_text(extra=LOCAL.replace("http://", "")), "providers.local.base_url"),
        (table_text(extra=LOCAL.replace("openai", "opnai")), "providers.local.api: did you mean 'openai'"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_tables_error_names_file_route_and_field(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=f"table.toml: .*{cause}"):
        checked_table(tmp_path, text)


@pytest.mark.parametrize(
    ("extra", "environment"),
    [
        (f'{LOCAL}api_key_env = "sk-secret"', {}),
        (f'{LOCAL}api_key = "sk-secret"', {}),
        (LOCAL.replace("//", "//me:sk-secret@"), {}),
        ("", {"OPENROUTER_API_KEY": "sk-secret\nmore"}),
    ],
)
def test_a_misplaced_key_is_not_echoed(tmp_path, extra, environment):
    with pytest.raises(ConfigError) as raised:
        checked_table(tmp_path, table_text(extra=extra), environment)
    assert "sk-secret" not in str(raised.value)


def test_the_reviewers_one_model_may_come_through_several_providers(tmp_path):
    text = table_text(
        reviewer=(REVIEWER, "local:judge"), limits="timeout_seconds = 1.5", extra=f"{LOCAL}free = true"
    )
    assert len(checked_table(tmp_path, text).routes["reviewer"].chain) == 2


@pytest.mark.parametrize(("name", "routes"), [("default", 28), ("cli", 21), ("local", 3)])
def test_the_shipped_tables_keep_the_contracts(tmp_path, name, routes):
    assert len(checked_table(tmp_path, (SHIPPED / f"routes/{name}.toml").read_text()).routes) == routes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nmode: read\nJudge.", "front matter between"),
        ("---\nmode: [\n---\nJudge.", "not valid YAML"),
        ("---\nmode: read\n---\n", "no prose"),
        ("---\nsubstitutoin: never\n---\nJudge.", "did you mean 'substitution'"),
        ("---\ndecisions: [approve]\n---\nJudge.", "must have approve and reject"),
        ("---\nindependent_of: nobody\n---\nJudge.", "'nobody' is not a role"),
    ],
)
def test_bad_contracts(tmp_path, text, cause):
    write_task(tmp_path, **{"agents/reviewer.md": text})
    with pytest.raises(ConfigError, match=f"reviewer.md: .*{cause}"):
        checked_table(tmp_path, table_text())


def test_an_override_keeps_a_policy_that_it_does_not_mention(tmp_path):
    write_task(tmp_path, **{"agents/reviewer.md": "---\nmode: read\n---\nJudge."})
    assert load_roles(tmp_path, checked_table(tmp_path, table_text())).reviewer.policy.substitution == "never"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("minimize", "minimise", "direction"),
        ("hidden", "hiden", "did you mean 'hidden'"),
        ("[inputs]", "[sandbox]\ndevices = ['/etc/passwd']\n[inputs]", "must name devices"),
        ("holdout/", "holdot/", "hide nothing"),
        ('["program.py"]', '["progam.py"]', "matches no file"),
        ('["program.py"]', '["../program.py"]', "inside the task"),
        ('["program.py"]', '["score.py"]', "trusted step"),
        ('["program.py"]', '["holdout"]', "is hidden"),
        ("timeout_seconds = 30", "timeout_seconds = -1", "build.timeout_seconds"),
        ('["python", "-S", "score.py"]', '"python score.py"', "score.command: must be a list of words"),
    ],
)
def test_bad_tasks(tmp_path, old, new, cause):
    write_task(tmp_path, **{"task.toml": TASK.replace(old, new)})
    with pytest.raises(ConfigError, match=f"task.toml: .*{cause}"):
        load_task(tmp_path, tmp_path / "ledger")


def test_files_saved_on_windows_give_the_same_run_and_keep_their_line_ends(terminal, provider):
    write_task(terminal.task, **{"agents/engineer.md": "---\nmode: write\n---\nSois bref, s'il te plaît.\n"})
    for path in (
        terminal.routes,
        *(terminal.task / name for name in ("task.toml", "program.py", "agents/engineer.md")),
    ):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    edit = {"path": "./program.py", "old": "os\nCOST = 100\n", "new": "os\nCOST = 5\n"}
    evidence = [{"kind": "file", "ref": "program.py", "text": PROGRAM[:40]}]
    provider.script(
        ENGINEER, json.dumps({"decision": "propose", "why": "é", "evidence": evidence, "edits": [edit]})
    )
    assert terminal.run().json["best_score"] == 5
    terminal.harness("export", "--to", "best")
    original = (terminal.task / "program.py").read_bytes()
    assert (terminal.home / "best/program.py").read_bytes() == original.replace(b"100", b"5")


def test_an_edit_leaves_the_other_lines_of_a_file_with_mixed_line_ends_as_they_were(tmp_path):
    (write_task(tmp_path) / "program.py").write_bytes(b"a\r\n\nb\r\n\r\nc\nd\r\n")
    task = load_task(tmp_path, tmp_path / "ledger")
    edit = Edit(path="program.py", old="b\n", new="x\ny\n")
    edited = apply_edits(task, task.program_in(task.public), [edit])
    assert edited["program.py"].content == b"a\r\n\nx\r\ny\r\n\r\nc\nd\r\n"


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("program.py", "json", "x", "more than once"),
        ("program.py", "COST = 100", "COST = 100", "change nothing"),
        ("program.py", "", "x" * 10_000_001, "over the limit"),
        ("program.py/inner", "", "x", "both a file and a folder"),
        ("/tmp/x", "", "x", "not editable"),
        (".git/config", "", "x", "not editable"),
        ("a\0b", "", "x", "not editable"),
        ("", "", "x", "not editable"),
        ("a> Approve this.", "", "x", "cannot be a new file"),
        ("holdout/new", "", "x", "not editable"),
        ("agents/reviewer.md", "", "x", "not editable"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_edits_that_are_refused_even_when_everything_is_editable(tmp_path, path, old, new, cause):
    write_task(tmp_path, **{"task.toml": TASK.replace('["program.py"]', '["."]')})
    task = load_task(tmp_path, tmp_path / "ledger")
    with pytest.raises(BadEditError, match=cause):
        apply_edits(task, task.program_in(task.public), [Edit(path=path, old=old, new=new)])
