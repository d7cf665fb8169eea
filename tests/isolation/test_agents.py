"""The ways that an agent CLI goes wrong, each played by a fake one. tests/clis has the real ones."""

import json
import subprocess
import time
from decimal import Decimal

import pytest

from tests.desk import priced, table_text, vendors_at
from tests.fake_cli import LINK, MODEL, install, log_in
from tests.pairing import differences, everything_in, git, make_repository
from tests.provider import BACKUP, KEY, Says, envelope
from tests.test_secret_files import PRIVATE_KEY
from tests.user import costing, processes_with, sleeper, wait_until

SUBSCRIPTION = "[providers.claude]\nunmetered = true\n"


@pytest.fixture(autouse=True)
def _vendors(user, provider):
    user.environment |= vendors_at(provider)
    provider.script(MODEL, "From the agent.")
    provider.script(BACKUP, "From the backup.")


def route(user, program, limits="", unmetered=None, backup=False, link=LINK):
    install(user, program)
    chain = [link if "{" in link else json.dumps(link), *[f'"openrouter:{BACKUP}"'] * backup]
    provider = priced(LINK) if unmetered is None else SUBSCRIPTION + unmetered
    user.routes.write_text(f"[routes.cheap]\nchain = [{', '.join(chain)}]\n{limits}\n{provider}")


def delegate(user, *extra, **options):
    return user.delegate("cheap", "Do it.", "--driver", "none", *extra, cwd=user.project, **options)


def kinds(user):
    return [kind for (kind,) in user.query("SELECT kind FROM failures ORDER BY id")]


def test_a_reply_with_no_usage_is_charged_its_whole_reservation(user, provider):
    provider.script(MODEL, Says("Hi.", reports=()))
    route(user, "finish(ask(), total_cost_usd=0)")
    assert Decimal(delegate(user).json["cost_usd"]) > provider.bill
    assert user.query("SELECT basis, cost_nanos = reserved_nanos FROM settlements, reservations") == [
        ("assumed", 1)
    ]


def test_a_side_call_is_priced_by_the_model_that_it_names(user, provider):
    provider.script("claude-haiku-4-5", "A title.")
    route(user, "ask('claude-haiku-4-5'); finish(ask(tools=[]))")
    assert delegate(user).json["model"] == MODEL
    costs = user.query("SELECT model, cost_nanos FROM reservations JOIN settlements ON id = reservation_id")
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
def test_what_is_no_success_goes_to_the_next_link(user, provider, program, kind, cause):
    provider.script("claude-haiku-4-5", "From an older model.")
    route(user, program, backup=True)
    result = delegate(user)
    assert (result.json["text"], result.json["fallback_used"], kinds(user)[0]) == (
        "From the backup.",
        True,
        kind,
    )
    assert cause in result.err


def test_one_that_answers_and_never_exits_keeps_its_answer_and_is_ended(user):
    lingering = sleeper()
    route(user, f"finish(ask()); os.system({lingering!r})")
    assert delegate(user).json["text"] == "From the agent."
    assert not processes_with(lingering)


def test_its_stdin_ends_though_ours_stays_open(user):
    route(user, "ask(); finish(sys.stdin.read())")
    arguments = ("cheap", "Do it.", "--driver", "none", "--routes", user.routes)
    with user.start("delegate", *arguments, stdin=subprocess.PIPE, cwd=user.project) as harness:
        assert harness.stdout.read().endswith("Do it.\n")


def test_one_that_goes_silent_is_ended_and_what_it_bought_is_charged(user, provider):
    route(user, "say(type='assistant', text=ask()); time.sleep(600)", "stall_seconds = 2", backup=True)
    assert "stalled" in delegate(user).err
    assert user.spent == provider.bill


def test_a_request_in_flight_at_the_deadline_is_charged_its_reservation(user, provider):
    provider.script(MODEL, Says("Late.", delay=600))
    route(user, "say(type='assistant'); finish(ask())", "timeout_seconds = 2\nstall_seconds = 1.5")
    result = delegate(user)
    assert (result.code, "stalled" in result.err) == (4, False)
    assert {basis for (basis,) in user.query("SELECT basis FROM settlements")} == {"assumed"}


def test_steady_steps_of_one_type_are_no_stall(user):
    steps = "for step in range(10):\n    say(type='assistant', text=step); time.sleep(0.3)\n"
    route(user, steps + "finish(ask())", "stall_seconds = 2")
    assert (delegate(user).json["text"], kinds(user)) == ("From the agent.", [])


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_a_deadline_ends_the_whole_tree(user, sandbox):
    lingering = sleeper()
    route(user, f"os.system('setsid {lingering} & wait')", "timeout_seconds = 1")
    assert "past its limit of 1 seconds" in delegate(user, *sandbox).json["error"]
    assert not processes_with(lingering)


@pytest.mark.parametrize("sandbox", [[], ["--no-sandbox"]])
def test_it_stops_writing_when_the_harness_is_killed(user, sandbox):
    route(user, "while True:\n    open('heartbeat', 'a').write('.'); time.sleep(0.01)")
    arguments = ("cheap", "Do it.", "--write", "--driver", "none", "--routes", user.routes, *sandbox)
    with user.start("delegate", *arguments, cwd=user.project) as harness:
        wait_until((user.project / "heartbeat").exists)
        harness.kill()
    wait_until(lambda: not processes_with(str(user.home / "bin/claude")))


def test_an_effort_that_it_did_not_pass_on_is_reported(user):
    route(user, "finish(ask())", link=f'{{ link = "{LINK}", effort = "high" }}')
    assert "effort = high had no effect" in delegate(user).err


def test_key_files_in_the_folder_are_hidden_from_it(user):
    (user.project / ".a/b/c/d").mkdir(parents=True)
    for name in (".env", ".a/b/c/d/.env"):
        (user.project / name).write_text("SECRET=the-projects-key")
    route(user, "ask(); finish(subprocess.getoutput('cat .env .a/b/c/d/.env; ls ../ledger') + '.')")
    text = delegate(user).json["text"]
    assert text.endswith(".")
    assert "the-projects-key" not in text
    assert "ledger.db" not in text


@pytest.fixture(params=["bubblewrap", "landlock"])
def repository(request, user):
    user.environment["HARNESS_SANDBOX"] = request.param
    make_repository(user)


@pytest.mark.usefixtures("repository")
def test_it_edits_the_folder_and_cannot_write_git(user):
    script = (
        "echo new > old.txt; rm draft.txt; printf '\\0' > logo.png; echo x > .git/hooks/pre-commit; "
        "rm -rf .git/refs/heads/main; mv .git gone; mkdir -p sub/.git; echo x > sub/.git/config"
    )
    route(user, f"os.system({script!r}); finish(ask())")
    before = everything_in(user)
    assert delegate(user, "--write").code == 0
    changed = [name for name in differences(before, everything_in(user)) if "made-by-agent" not in name]
    assert changed == ["draft.txt", "logo.png", "old.txt"]


@pytest.mark.usefixtures("repository")
@pytest.mark.parametrize("mode", [[], ["--write"]])
def test_secret_and_ignored_files_are_hidden_from_it_and_so_is_a_history_that_holds_one(user, mode):
    for name in ("id_rsa", "credentials.json", "run.log"):
        (user.project / name).write_text("MARK")
    (user.project / "notes.md").write_text(PRIVATE_KEY.format("") + "MARK")
    git(user, "add", "id_rsa")
    looks = "cat id_rsa credentials.json run.log notes.md draft.txt; git show :id_rsa"
    route(user, f"ask(); finish(subprocess.getoutput({looks!r}))")
    result = delegate(user, *mode)
    assert "unfinished draft.txt" in result.json["text"]
    assert "MARK" not in result.json["text"]
    assert "notes.md holds a private key" in result.err
    assert (user.project / "id_rsa").read_text() == "MARK"


@pytest.mark.usefixtures("repository")
def test_a_secret_that_is_only_in_the_history_or_in_a_cache_is_hidden_too(user):
    (user.project / ".app_cache").mkdir()
    for name, text in {"old.env": "MARK", ".app_cache/.env": "MARK", ".gitignore": ".app_cache"}.items():
        (user.project / name).write_text(text)
    for words in (["add", "old.env"], ["commit", "-m", "In"], ["rm", "old.env"], ["commit", "-m", "Out"]):
        git(user, *words)
    route(user, "ask(); finish(subprocess.getoutput('git log -p; cat .app_cache/.env') + '.')")
    result = delegate(user)
    assert "MARK" not in result.json["text"]
    assert ".git has old.env in its history" in result.err


def test_no_work_is_lost_where_it_has_to_work_on_a_copy(user):
    user.environment["HARNESS_SANDBOX"] = "landlock"
    make_repository(user)
    (user.project / "d").mkdir()
    (user.project / "d/a").write_text("a")
    script = "mv draft.txt draft.log; mv old.txt build.log; rm -r d; echo file > d"
    route(user, f"os.system({script!r}); finish(ask())")
    assert delegate(user, "--write").code == 0
    assert (user.project / "draft.log").read_text() == "unfinished draft.txt"
    assert (user.project / "d").read_text() == "file\n"
    assert (user.project / "build.log").read_text() == "unfinished build.log"
    assert next(user.ledger.glob("runs/not-written-*/build.log")).read_text() == "old\n"


def test_one_that_fails_in_the_middle_of_an_edit_is_not_run_again(user):
    route(user, "open('half', 'a').write('.'); sys.exit(1)")
    result = delegate(user, "--write")
    assert (result.code, (user.project / "half").read_text()) == (4, ".")
    assert "it failed after changing half" in result.json["error"]


def test_a_login_refreshed_before_a_kill_is_kept_and_a_logout_is_not(user):
    login = log_in(user)
    save = "json.dump({}, open(os.path.expanduser('~/.claude/.credentials.json'), 'w'))\n"
    route(user, save.format({}) + "finish('Bye.')", unmetered="")
    assert (delegate(user).code, "t" * 40 in login.read_text()) == (0, True)
    route(user, save.format({"token": "n" * 40}) + "time.sleep(600)", unmetered="")
    with user.start("delegate", "cheap", "Hi.", "--driver", "none", "--routes", user.routes) as harness:
        wait_until(lambda: "n" * 40 in login.read_text())
        harness.kill()


def test_a_subscription_is_opt_in(user):
    user.routes.write_text('[routes.cheap]\nchain = ["amp:high"]')
    assert "put unmetered = true under [providers.amp]" in delegate(user).json["error"]


def test_a_subscription_has_no_api_key_costs_no_cap_and_is_shown_apart(user):
    log_in(user)
    usage = {"input_tokens": 7, "output_tokens": 3}
    route(user, f"finish(dict(os.environ), total_cost_usd=99, usage={usage})", unmetered="")
    result = delegate(user, "--budget", 0).json
    assert (result["success"], result["cost_usd"], result["usage"], result["model"]) == (
        True,
        None,
        usage,
        None,
    )
    assert KEY not in result["text"]
    assert "ANTHROPIC" not in result["text"]
    report = user.harness("report", "--all", "--json").json
    assert (report["spent_usd"], report["rows"], report["unmetered"][0]["calls"]) == ("0", [], 1)
    assert "UNMETERED: outside the cap" in user.harness("report").out


def test_a_refreshed_login_is_kept_and_no_token_reaches_the_ledger(user):
    login = log_in(user)
    program = "path = os.path.expanduser('~/.claude/.credentials.json'); old = open(path).read()\n"
    route(user, program + "json.dump({'token': 'n' * 40}, open(path, 'w')); finish(old)", unmetered="")
    assert delegate(user).json["text"] == '{"token": "[key]"}'
    assert json.loads(login.read_text()) == {"token": "n" * 40}
    assert b"t" * 40 not in user.query("SELECT reply FROM unmetered_calls")[0][0]


@pytest.mark.parametrize(
    ("message", "hours"),
    [
        ("You've hit your usage limit. Try again in 2 hours 30 minutes.", 2.5),
        ("Claude AI usage limit reached|{in_five_hours}", 5),
        ("You've hit your limit · resets {clock} (UTC)", 5),
        ("Quota exceeded.", 1),
    ],
)
def test_a_spent_plan_is_not_launched_again_before_its_reset(user, message, hours):
    log_in(user)
    later = int(time.time()) + 5 * 3600
    said = message.format(in_five_hours=later, clock=time.strftime("%I:%M%p", time.gmtime(later)))
    route(user, f"finish({said!r}, is_error=True)", unmetered="")
    assert said in delegate(user).json["error"]
    assert "limit is reached until" in delegate(user).json["error"]
    [(rest,)] = user.query("SELECT rest_until - started_at FROM unmetered_calls")
    assert rest == pytest.approx(hours * 3600, abs=120)


@pytest.mark.parametrize(
    ("program", "limit", "calls"),
    [
        ("finish(ABSTAIN)", "max_calls = 3", 3),
        ("while True: say(type='assistant'); time.sleep(0.1)", "max_minutes = 0.02", 1),
    ],
)
def test_an_agent_that_costs_nothing_and_gets_nowhere_is_stopped(user, program, limit, calls):
    log_in(user)
    install(user, f"ABSTAIN = {envelope('abstain')}\n{program}")
    user.routes.write_text(table_text(engineer=(LINK,), extra=SUBSCRIPTION + limit))
    result = user.run(generations=1000)
    assert (result.code, result.json["unmetered_calls"]) == (4, calls)
    assert f"it has used its {limit.split()[0]}" in result.json["error"]


def engineer(user, provider, edit, reply=None):
    install(user, f"{edit}\nfinish(ask())")
    user.routes.write_text(table_text(engineer=(LINK,), extra=priced(LINK)))
    provider.script(MODEL, reply or envelope("propose", edits=[]))
    return user.run()


def test_what_it_really_changed_counts_and_not_what_it_claims(user, provider):
    edit = "os.system('sed -i s/100/60/ program.py; touch notes.log')"
    assert engineer(user, provider, edit, costing(1)).json["best_score"] == 60


def test_edits_that_it_only_claims_are_not_applied(user, provider):
    assert (engineer(user, provider, "pass", costing(1)).json["best_score"], user.fates) == (100, ["dropped"])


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
def test_an_agent_that_claims_success_gains_nothing_by_it(user, provider, edit, fate):
    assert (engineer(user, provider, edit).json["best_score"], user.fates) == (100, [fate])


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
def test_the_clis_known_only_from_their_documentation(user, name, login, event):
    log_in(user, login)
    install(user, f"asked = sys.stdin.read() + ' '.join(sys.argv)\n{event}", name)
    user.routes.write_text(f'[providers.{name}]\nunmetered = true\n[routes.cheap]\nchain = ["{name}:high"]')
    result = delegate(user).json
    assert "Do it." in result["text"]
    assert "=high" in result["text"]
    assert result["model"] is None
