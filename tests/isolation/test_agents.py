"""The ways that an agent CLI goes wrong, each played by a fake one. tests/clis has the real ones."""

import json
import subprocess
import time
from decimal import Decimal

import pytest

from tests.support.dispatch import priced, table_text, vendors_at
from tests.support.fake_cli import LINK, MODEL, install, log_in
from tests.support.pairing import differences, everything_in, git, make_repository
from tests.support.provider import BACKUP, KEY, Says, envelope
from tests.support.terminal import costing, processes_with, sleeper, wait_until
from tests.workspace.test_secret_files import PRIVATE_KEY

SUBSCRIPTION = "[providers.claude]\nunmetered = true\n"


@pytest.fixture(autouse=True)
def _vendors(terminal, provider):
    terminal.environment |= vendors_at(provider)
    provider.script(MODEL, "From the agent.")
    provider.script(BACKUP, "From the backup.")


def route(terminal, program, limits="", unmetered=None, backup=False, link=LINK):
    install(terminal, program)
    chain = [link if "{" in link else json.dumps(link), *[f'"openrouter:{BACKUP}"'] * backup]
    provider = priced(LINK) if unmetered is None else SUBSCRIPTION + unmetered
    terminal.routes.write_text(f"[routes.cheap]\nchain = [{', '.join(chain)}]\n{limits}\n{provider}")


def delegate(terminal, *extra, **options):
    return terminal.delegate("cheap", "Do it.", "--driver", "none", *extra, cwd=terminal.project, **options)


def kinds(terminal):
    return [kind for (kind,) in terminal.query("SELECT kind FROM failures ORDER BY id")]


def test_a_reply_with_no_usage_is_charged_its_whole_reservation(terminal, provider):
    provider.script(MODEL, Says("Hi.", reports=()))
    route(terminal, "finish(ask(), total_cost_usd=0)")
    assert Decimal(delegate(terminal).json["cost_usd"]) > provider.bill
    assert terminal.query("SELECT basis, cost_nanos = reserved_nanos FROM settlements, reservations") == [
        ("assumed", 1)
    ]


def test_a_side_call_is_priced_by_the_model_that_it_names(terminal, provider):
    provider.script("claude-haiku-4-5", "A title.")
    route(terminal, "ask('claude-haiku-4-5'); finish(ask(tools=[]))")
    assert delegate(terminal).json["model"] == MODEL
    costs = terminal.query(
        "SELECT model, cost_nanos FROM reservations JOIN settlements ON id = reservation_id"
    )
    assert sorted(costs, reverse=True) == [
        ("claude-haiku-4-5", 1000 + 100 * 5000),
        (MODEL, 1000 + 100 * 10_000),
    ]


@pytest.mark.parametrize(
    ("program", "kind", "cause"),
    [
        ("pass", "transient", "it gave no answer"),
        ("ask(); print('Done, honestly.')", "transient", "it gave no answer"),
        ("finish(ask()); sys.exit(1)", "transient", "exited with code 1"),
        ("finish('Made up.')", "unavailable", "no request through the gateway"),
        ("finish(ask('claude-haiku-4-5'))", "unavailable", "went over to claude-haiku-4-5"),
        ("ask('claude-haiku-4-5', tools=[]); finish(ask(tools=[]))", "unavailable", "went over to"),
        ("finish(ask('claude-unheard-of'))", "unavailable", "has no price"),
        ("ask(tools=[{'type': 'web_search_1'}])", "unavailable", "only in web mode"),
    ],
)
def test_what_is_no_success_goes_to_the_next_link(terminal, provider, program, kind, cause):
    provider.script("claude-haiku-4-5", "From an older model.")
    route(terminal, program, backup=True)
    result = delegate(terminal)
    assert result.json["text"] == "From the backup."
    assert result.json["fallback_used"] is True
    assert kinds(terminal)[0] == kind
    assert cause in result.err


def test_one_that_answers_and_never_exits_keeps_its_answer_and_is_ended(terminal):
    lingering = sleeper()
    route(terminal, f"finish(ask()); os.system({lingering!r})")
    assert delegate(terminal).json["text"] == "From the agent."
    assert not processes_with(lingering)


def test_its_stdin_ends_though_ours_stays_open(terminal):
    route(terminal, "ask(); finish(sys.stdin.read())")
    arguments = ("cheap", "Do it.", "--driver", "none", "--routes", terminal.routes)
    with terminal.start("delegate", *arguments, stdin=subprocess.PIPE, cwd=terminal.project) as harness:
        assert harness.stdout.read().endswith("Do it.\n")


def test_one_that_goes_silent_is_ended_and_what_it_bought_is_charged(terminal, provider):
    route(terminal, "say(type='assistant', text=ask()); time.sleep(600)", "stall_seconds = 2", backup=True)
    assert "stalled" in delegate(terminal).err
    assert terminal.spent == provider.bill


def test_a_request_in_flight_at_the_deadline_is_charged_its_reservation(terminal, provider):
    provider.script(MODEL, Says("Late.", delay=600))
    route(terminal, "say(type='assistant'); finish(ask())", "timeout_seconds = 2\nstall_seconds = 1.5")
    result = delegate(terminal)
    assert result.code == 4
    assert ("stalled" in result.err) is False
    assert {basis for (basis,) in terminal.query("SELECT basis FROM settlements")} == {"assumed"}


def test_steady_steps_of_one_type_are_no_stall(terminal):
    steps = "for step in range(10):\n    say(type='assistant', text=step); time.sleep(0.3)\n"
    route(terminal, steps + "finish(ask())", "stall_seconds = 2")
    assert delegate(terminal).json["text"] == "From the agent."
    assert kinds(terminal) == []


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_a_deadline_ends_the_whole_tree(terminal, sandbox):
    lingering = sleeper()
    route(terminal, f"os.system('setsid {lingering} & wait')", "timeout_seconds = 1")
    assert "past its limit of 1 seconds" in delegate(terminal, *sandbox).json["error"]
    assert not processes_with(lingering)


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_it_stops_writing_when_the_harness_is_killed(terminal, sandbox):
    route(terminal, "while True:\n    open('heartbeat', 'a').write('.'); time.sleep(0.01)")
    arguments = ("cheap", "Do it.", "--write", "--driver", "none", "--routes", terminal.routes, *sandbox)
    with terminal.start("delegate", *arguments, cwd=terminal.project) as harness:
        wait_until((terminal.project / "heartbeat").exists)
        harness.kill()
    wait_until(lambda: not processes_with(str(terminal.home / "bin/claude")))


def test_an_effort_that_it_did_not_pass_on_is_reported(terminal):
    route(terminal, "finish(ask())", link=f'{{ link = "{LINK}", effort = "high" }}')
    assert "effort = high had no effect" in delegate(terminal).err


def test_key_files_in_the_folder_are_hidden_from_it(terminal):
    (terminal.project / ".a/b/c/d").mkdir(parents=True)
    for name in (".env", ".a/b/c/d/.env"):
        (terminal.project / name).write_text("SECRET=the-projects-key")
    route(terminal, "ask(); finish(subprocess.getoutput('cat .env .a/b/c/d/.env; ls ../ledger') + '.')")
    text = delegate(terminal).json["text"]
    assert text.endswith(".")
    assert "the-projects-key" not in text
    assert "ledger.db" not in text


@pytest.fixture(params=["bubblewrap", "landlock"])
def repository(request, terminal):
    terminal.environment["HARNESS_SANDBOX"] = request.param
    make_repository(terminal)


@pytest.mark.usefixtures("repository")
def test_it_edits_the_folder_and_cannot_write_git(terminal):
    script = (
        "echo new > old.txt; rm draft.txt; printf '\\0' > logo.png; echo x > .git/hooks/pre-commit; "
        "rm -rf .git/refs/heads/main; mv .git gone; mkdir -p sub/.git; echo x > sub/.git/config"
    )
    route(terminal, f"os.system({script!r}); finish(ask())")
    before = everything_in(terminal)
    assert delegate(terminal, "--write").code == 0
    changed = [name for name in differences(before, everything_in(terminal)) if "made-by-agent" not in name]
    assert changed == ["draft.txt", "logo.png", "old.txt"]


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("mode", [[], ["--write"]])
def test_secret_and_ignored_files_are_hidden_from_it_and_so_is_a_history_that_holds_one(terminal, mode):
    for name in ("id_rsa", "credentials.json", "run.log"):
        (terminal.project / name).write_text("MARK")
    (terminal.project / "notes.md").write_text(PRIVATE_KEY.format("") + "MARK")
    git(terminal, "add", "id_rsa")
    looks = "cat id_rsa credentials.json run.log notes.md draft.txt; git show :id_rsa"
    route(terminal, f"ask(); finish(subprocess.getoutput({looks!r}))")
    result = delegate(terminal, *mode)
    assert "unfinished draft.txt" in result.json["text"]
    assert "MARK" not in result.json["text"]
    assert "notes.md holds a private key" in result.err
    assert (terminal.project / "id_rsa").read_text() == "MARK"


@pytest.mark.usefixtures("repository")
def test_a_secret_that_is_only_in_the_history_or_in_a_cache_is_hidden_too(terminal):
    (terminal.project / ".app_cache").mkdir()
    for name, text in {"old.env": "MARK", ".app_cache/.env": "MARK", ".gitignore": ".app_cache"}.items():
        (terminal.project / name).write_text(text)
    for words in (["add", "old.env"], ["commit", "-m", "In"], ["rm", "old.env"], ["commit", "-m", "Out"]):
        git(terminal, *words)
    route(terminal, "ask(); finish(subprocess.getoutput('git log -p; cat .app_cache/.env') + '.')")
    result = delegate(terminal)
    assert "MARK" not in result.json["text"]
    assert ".git has old.env in its history" in result.err


def test_no_work_is_lost_where_it_has_to_work_on_a_copy(terminal):
    terminal.environment["HARNESS_SANDBOX"] = "landlock"
    make_repository(terminal)
    (terminal.project / "d").mkdir()
    (terminal.project / "d/a").write_text("a")
    script = "mv draft.txt draft.log; mv old.txt build.log; rm -r d; echo file > d"
    route(terminal, f"os.system({script!r}); finish(ask())")
    assert delegate(terminal, "--write").code == 0
    assert (terminal.project / "draft.log").read_text() == "unfinished draft.txt"
    assert (terminal.project / "d").read_text() == "file\n"
    assert (terminal.project / "build.log").read_text() == "unfinished build.log"
    assert next(terminal.ledger.glob("runs/not-written-*/build.log")).read_text() == "old\n"


def test_one_that_fails_in_the_middle_of_an_edit_is_not_run_again(terminal):
    route(terminal, "open('half', 'a').write('.'); sys.exit(1)")
    result = delegate(terminal, "--write")
    assert result.code == 4
    assert (terminal.project / "half").read_text() == "."
    assert "it failed after changing half" in result.json["error"]


def test_a_login_refreshed_before_a_kill_is_kept_and_a_logout_is_not(terminal):
    login = log_in(terminal)
    save = "json.dump({}, open(os.path.expanduser('~/.claude/.credentials.json'), 'w'))\n"
    route(terminal, save.format({}) + "finish('Bye.')", unmetered="")
    assert delegate(terminal).code == 0
    assert "t" * 40 in login.read_text()
    route(terminal, save.format({"token": "n" * 40}) + "time.sleep(600)", unmetered="")
    with terminal.start(
        "delegate", "cheap", "Hi.", "--driver", "none", "--routes", terminal.routes
    ) as harness:
        wait_until(lambda: "n" * 40 in login.read_text())
        harness.kill()


def test_a_subscription_is_opt_in(terminal):
    terminal.routes.write_text('[routes.cheap]\nchain = ["amp:high"]')
    assert "put unmetered = true under [providers.amp]" in delegate(terminal).json["error"]


def test_a_subscription_has_no_api_key_costs_no_cap_and_is_shown_apart(terminal):
    log_in(terminal)
    usage = {"input_tokens": 7, "output_tokens": 3}
    route(terminal, f"finish(dict(os.environ), total_cost_usd=99, usage={usage})", unmetered="")
    result = delegate(terminal, "--budget", 0).json
    assert result["success"] is True
    assert result["cost_usd"] is None
    assert result["usage"] == usage
    assert result["model"] is None
    assert KEY not in result["text"]
    assert "ANTHROPIC" not in result["text"]
    report = terminal.harness("report", "--all", "--json").json
    assert report["spent_usd"] == "0"
    assert report["rows"] == []
    assert report["unmetered"][0]["calls"] == 1
    assert "UNMETERED: outside the cap" in terminal.harness("report").out


def test_a_refreshed_login_is_kept_and_no_token_reaches_the_ledger(terminal):
    login = log_in(terminal)
    program = "path = os.path.expanduser('~/.claude/.credentials.json'); old = open(path).read()\n"
    route(terminal, program + "json.dump({'token': 'n' * 40}, open(path, 'w')); finish(old)", unmetered="")
    assert delegate(terminal).json["text"] == '{"token": "[key]"}'
    assert json.loads(login.read_text()) == {"token": "n" * 40}
    assert b"t" * 40 not in terminal.query("SELECT reply FROM unmetered_calls")[0][0]


@pytest.mark.parametrize(
    ("message", "hours"),
    [
        ("You've hit your usage limit. Try again in 2 hours 30 minutes.", 2.5),
        ("Claude AI usage limit reached|{in_five_hours}", 5),
        ("You've hit your limit · resets {clock} (UTC)", 5),
        ("Quota exceeded.", 1),
    ],
)
def test_a_spent_plan_is_not_launched_again_before_its_reset(terminal, message, hours):
    log_in(terminal)
    later = int(time.time()) + 5 * 3600
    said = message.format(in_five_hours=later, clock=time.strftime("%I:%M%p", time.gmtime(later)))
    route(terminal, f"finish({said!r}, is_error=True)", unmetered="")
    assert said in delegate(terminal).json["error"]
    assert "limit is reached until" in delegate(terminal).json["error"]
    [(rest,)] = terminal.query("SELECT rest_until - started_at FROM unmetered_calls")
    assert rest == pytest.approx(hours * 3600, abs=120)


@pytest.mark.parametrize(
    ("program", "limit", "calls"),
    [
        ("finish(ABSTAIN)", "max_calls = 3", 3),
        ("while True: say(type='assistant'); time.sleep(0.1)", "max_minutes = 0.02", 1),
    ],
)
def test_an_agent_that_costs_nothing_and_gets_nowhere_is_stopped(terminal, program, limit, calls):
    log_in(terminal)
    install(terminal, f"ABSTAIN = {envelope('abstain')}\n{program}")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=SUBSCRIPTION + limit))
    result = terminal.run(generations=1000)
    assert result.code == 4
    assert result.json["unmetered_calls"] == calls
    assert f"it has used its {limit.split()[0]}" in result.json["error"]


def engineer(terminal, provider, edit, reply=None):
    install(terminal, f"{edit}\nfinish(ask())")
    terminal.routes.write_text(table_text(engineer=(LINK,), extra=priced(LINK)))
    provider.script(MODEL, reply or envelope("propose", edits=[]))
    return terminal.run()


def test_what_it_really_changed_counts_and_not_what_it_claims(terminal, provider):
    edit = "os.system('sed -i s/100/60/ program.py; touch notes.log')"
    assert engineer(terminal, provider, edit, costing(1)).json["best_score"] == 60


def test_edits_that_it_only_claims_are_not_applied(terminal, provider):
    assert engineer(terminal, provider, "pass", costing(1)).json["best_score"] == 100
    assert terminal.fates == ["dropped"]


@pytest.mark.parametrize(
    ("edit", "fate"),
    [
        ("os.system('sed -i s/100/1/ program.py; sed -i s/2.\\\\*.n/n/ score.py')", "bad_edit"),
        ("os.system('sed -i -e s/100/1/ -e s/n.+.n/n/ program.py')", "invalid"),
        ("os.remove('score.py')", "dropped"),
        ("os.remove('program.py'); os.symlink('/etc/passwd', 'program.py')", "dropped"),
        ("pass", "dropped"),
    ],
)
def test_an_agent_that_claims_success_gains_nothing_by_it(terminal, provider, edit, fate):
    assert engineer(terminal, provider, edit).json["best_score"] == 100
    assert terminal.fates == [fate]


@pytest.mark.parametrize(
    ("name", "login", "event"),
    [
        (
            "agy",
            ".gemini/antigravity-cli/antigravity-oauth-token",
            "say(event='result', result=dict(status='SUCCESS', response=asked))",
        ),
        ("amp", ".local/share/amp/secrets.json", "finish(asked)"),
    ],
)
def test_the_clis_known_only_from_their_documentation(terminal, name, login, event):
    log_in(terminal, login)
    install(terminal, f"asked = sys.stdin.read() + ' '.join(sys.argv)\n{event}", name)
    terminal.routes.write_text(
        f'[providers.{name}]\nunmetered = true\n[routes.cheap]\nchain = ["{name}:high"]'
    )
    result = delegate(terminal).json
    assert "Do it." in result["text"]
    assert "=high" in result["text"]
    assert result["model"] is None
