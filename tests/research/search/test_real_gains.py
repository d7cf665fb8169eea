"""What is shown as a score and kept as the best, when machines drift and programs or scorers fail."""

import json
import re

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ABSTAIN, ENGINEER, FALSIFIER, REVIEWER, Raw, envelope
from tests.support.terminal import proposes, wait_until

pytestmark = pytest.mark.slow

TASK = """\
goal = "Improve the value."
direction = "{direction}"
editable = ["value"]
{more}
[build]
command = ["sh", "-c", "{build} cp value $HARNESS_OUT"]
[score]
command = ["python", "-S", "score.py"]
"""
# Its noise is a function of how often it has run, so that every test sees the same.
SCORER = """\
import os, random
value = open(os.environ["HARNESS_OUT"] + "/value").read()
def has(name):
    return os.path.exists({home!r} + "/" + name)
def count(name):
    with open({home!r} + "/count-" + name, "a") as file:
        file.write(".")
        return file.tell()
score, valid = float(value.split()[0]) if value[0].isdigit() else 0, value[0].isdigit()
{rule}
print('{{"valid": %s, "score": %r}}' % (str(valid).lower(), score))
"""


def scored_by(terminal, rule="", start=100, direction="minimize", more="", build=""):
    (terminal.task / "task.toml").write_text(TASK.format(direction=direction, more=more, build=build))
    (terminal.task / "score.py").write_text(SCORER.format(home=str(terminal.home), rule=rule))
    (terminal.task / "value").write_text(str(start))


def gives(*values):
    return [proposes(str(value), "value") for value in values]


def once_there_is(terminal, name, reply):
    return lambda _: (terminal.home / name).touch() or reply


def run(terminal, **limits):
    return terminal.run("--no-sandbox", **limits)


def top(terminal, *which):
    return " ".join(terminal.harness("report", *which).out.partition("\n\n")[0].split())


def exported(terminal):
    assert terminal.harness("export", "--to", "best").code == 0
    return (terminal.home / "best/value").read_text()


RISING_LOAD = """
draw = random.Random(count("runs"))
score *= draw.uniform(1, 4) if has("load") else draw.uniform(0.98, 1.02)
"""


def test_half_the_work_on_a_machine_that_slows_down_is_about_half_the_score(terminal, provider):
    scored_by(terminal, RISING_LOAD, start=1)
    provider.script(ENGINEER, once_there_is(terminal, "load", *gives(0.5)))
    result = run(terminal).json
    assert result["gain"] == pytest.approx(0.5, abs=0.15)
    assert result["gain_interval"][0] < 0.5 < result["gain_interval"][1]
    assert 1 < result["baseline_score"] < 4
    assert 0.5 < result["best_score"] < 2
    assert re.search(r"\(-[\d.]+%\), with a 95% interval of -[\d.]+% to -[\d.]+%", top(terminal))
    [shown] = re.findall(r"parent.score = (.*)", prompt_of(provider.sent_to(FALSIFIER)[0]))
    assert float(shown) == result["baseline_score"]


def test_gains_made_under_different_loads_add_up_in_the_run_and_in_the_campaign(terminal, provider):
    scored_by(
        terminal, 'score *= (3 if has("high") else 2 if has("raised") else 1) + count("runs") % 7 / 1000'
    )
    first, second, third = gives(50, 25, 10)
    provider.script(
        ENGINEER, first, once_there_is(terminal, "raised", second), once_there_is(terminal, "high", third)
    )
    assert run(terminal, generations=2).json["gain"] == pytest.approx(0.75, abs=0.01)
    assert run(terminal).json["gain"] == pytest.approx(0.6, abs=0.01)
    [campaign] = terminal.harness("report", "--task", terminal.task, "--json").json["tasks"]
    assert campaign["gain"] == pytest.approx(0.9, abs=0.01)
    assert campaign["best_score"] == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize(
    ("load", "value", "best"), [(3, 50, 150), (2, 50, 100), (0.5, 150, 50)], ids=["slower", "a tie", "faster"]
)
def test_a_leader_that_seemed_exact_is_measured_again_when_the_machine_changes(
    terminal, provider, load, value, best
):
    scored_by(terminal, f'score *= {load} if has("load") else 1')
    provider.script(ENGINEER, once_there_is(terminal, "load", *gives(value)))
    result = run(terminal).json
    assert result["baseline_score"] == 100 * load
    assert result["best_score"] == best


@pytest.mark.parametrize("noise", ["", "score += count('runs') % 3 / 10"], ids=["exact", "noisy"])
@pytest.mark.parametrize(
    ("direction", "value", "fault"),
    [
        ("minimize", 50, "valid = False"),
        ("minimize", 50, "score *= 100"),
        ("minimize", 5, "score *= 100"),
        ("maximize", 500, "score /= 100"),
    ],
)
def test_a_candidate_that_fails_only_its_last_fresh_seed_is_not_promoted(
    terminal, provider, noise, direction, value, fault
):
    scored_by(terminal, f"if score == {value} and count('own') == 25: {fault}\n{noise}", direction=direction)
    provider.script(ENGINEER, *gives(value))
    run(terminal)
    assert terminal.fates == ["unconfirmed"]
    assert provider.sent_to(FALSIFIER) == []


@pytest.mark.parametrize(("more", "seeds"), [("", 25), ("confirm_seconds = 0.001", 3)])
def test_the_report_counts_the_seeds_and_a_slow_task_gets_fewer(terminal, provider, more, seeds):
    scored_by(terminal, more=more)
    provider.script(ENGINEER, *gives(50))
    result = run(terminal).json
    assert result["seeds"] == seeds
    assert result["self_reported"] is False
    assert f"the best is the same on {seeds} fresh seeds" in top(terminal)


QUICK = "confirm_seconds = 0.001"


@pytest.mark.parametrize("runs", [[2], [1, 1]], ids=["in its own run", "at the next start"])
def test_a_leader_that_fails_later_is_revoked(terminal, provider, runs):
    scored_by(terminal, "valid = valid and not (score == 50 and has('late'))", more=QUICK)
    provider.script(ENGINEER, *gives(50), once_there_is(terminal, "late", *gives(150)))
    for generations in runs:
        result = run(terminal, generations=generations).json
        (terminal.home / "late").touch()
    assert result["best_score"] == 100
    assert terminal.fates[0] == "revoked"
    assert exported(terminal) == "100"


@pytest.mark.parametrize(
    ("rule", "build"),
    [
        ("assert not (score == 50 and has('late') and count('crashes') == 1)", ""),
        ("assert not (score == 50 and has('late') and count('crashes') <= 4)", ""),
        ("", "grep -q 50 value && [ -e {home}/late ] && mkdir {home}/crashed && exit 1;"),
    ],
    ids=["the scorer, once", "the scorer, four times", "the build, once"],
)
def test_a_crash_on_the_earlier_best_does_not_lose_it(terminal, provider, rule, build):
    scored_by(terminal, rule, more=QUICK, build=build.format(home=terminal.home))
    provider.script(ENGINEER, *gives(50, 90))
    run(terminal)
    (terminal.home / "late").touch()
    assert run(terminal).json["baseline_score"] == 50
    assert exported(terminal) == "50"


def test_a_scorer_that_keeps_crashing_on_the_earlier_best_stops_the_run_before_it_spends(terminal, provider):
    scored_by(terminal, "assert not (score == 50 and has('late'))", more=QUICK)
    provider.script(ENGINEER, *gives(50, 90))
    run(terminal)
    (terminal.home / "late").touch()
    result = run(terminal)
    assert result.code == 4
    assert result.json["spent_usd"] == "0"
    assert exported(terminal) == "50"


@pytest.mark.parametrize("turn", [1, 2, 3])
def test_a_crash_on_a_gain_that_was_paid_for_does_not_lose_it(terminal, provider, turn):
    scored_by(terminal, f"assert not (score == 50 and count('own') == {turn})", more=QUICK)
    provider.script(ENGINEER, *gives(50))
    assert run(terminal).json["best_score"] == 50


@pytest.mark.parametrize("step", ["inputs", "build", "stages"])
def test_nor_does_a_crash_at_another_step(terminal, provider, step):
    dies_once = f"[ -e {terminal.home}/late ] && mkdir {terminal.home}/crashed && kill -9 $$;"
    table = {"inputs": "[inputs]", "stages": "[[stages]]"}.get(step)
    more = f'{table}\ncommand = ["sh", "-c", "{dies_once} python -S score.py; true"]' if table else ""
    scored_by(terminal, more=f"{QUICK}\n{more}", build="" if table else dies_once)
    provider.script(ENGINEER, once_there_is(terminal, "late", *gives(50)))
    assert run(terminal).json["best_score"] == 50
    assert (terminal.home / "crashed").exists()
    assert len(provider.sent_to(ENGINEER)) == 1


@pytest.mark.parametrize("fault", ["valid = False", "raise SystemExit(1)"])
def test_a_seed_that_no_program_passes_is_no_verdict(terminal, provider, fault):
    rule = f"""seed = os.environ["HARNESS_SEED"]
if score == 50 and count("own") == 2: count(seed)
if has("count-" + seed): {fault}"""
    scored_by(terminal, rule, more=QUICK)
    provider.script(ENGINEER, *gives(50))
    assert run(terminal).json["best_score"] == 50


@pytest.mark.parametrize(("crashes", "fate"), [("3", "promoted"), ("3|38", "unconfirmed")])
def test_one_crash_of_the_build_is_forgiven_at_the_price_of_more_seeds(terminal, provider, crashes, fate):
    runs = terminal.home / "runs"
    scored_by(
        terminal,
        build=f"grep -q 50 value && echo >> {runs} && wc -l < {runs} | grep -qxE '{crashes}' && exit 1;",
    )
    provider.script(ENGINEER, *gives(50))
    run(terminal)
    assert terminal.fates == [fate]


def test_a_quick_candidate_has_all_its_seeds_however_slow_the_leader(terminal, provider):
    rule = "score += count('runs') % 3 / 10\nif score > 99 and has('late'): __import__('time').sleep(2)"
    scored_by(terminal, rule, more="confirm_seconds = 10")
    provider.script(ENGINEER, once_there_is(terminal, "late", *gives(50)))
    assert run(terminal).json["seeds"] == 25


def test_a_gain_that_waits_for_its_judge_while_the_load_rises_is_measured_again(terminal, provider):
    def late_approval(_):
        (terminal.home / "load").touch()
        wait_until(lambda: "not_better" in terminal.fates)
        return envelope("approve")

    scored_by(terminal, 'score *= 4 if has("load") else 1', more=QUICK)
    worse = proposes("150", "value")
    provider.script(ENGINEER, *gives(50), lambda _: wait_until((terminal.home / "load").exists) and worse)
    provider.script(REVIEWER, late_approval)
    result = run(terminal, width=2).json
    assert result["baseline_score"] == 400
    assert result["best_score"] == 200


def test_a_challenger_outlives_a_leader_that_is_revoked_beside_it(terminal, provider):
    scored_by(
        terminal,
        "valid = valid and not (score == 70 and has('late'))\nscore += count('runs') % 3 / 10",
        more=QUICK,
    )
    provider.script(ENGINEER, *gives(70), once_there_is(terminal, "late", *gives(50)))
    assert run(terminal, generations=2).code == 0
    assert terminal.fates == ["revoked", "promoted"]


def test_after_a_revocation_the_best_is_the_best_that_still_stands(terminal, provider):
    rule = "valid = valid and not (score == 70 and has('late'))"
    scored_by(terminal, f"{rule}\nscore *= (3 if has('load') else 1) + count('runs') % 3 / 1000", more=QUICK)
    first, second, third = gives(80, 70, 95)
    provider.script(
        ENGINEER, first, once_there_is(terminal, "load", second), once_there_is(terminal, "late", third)
    )
    earlier = run(terminal, generations=2).json["run_id"]
    run(terminal)
    assert terminal.fates[1] == "revoked"
    assert terminal.fates[-1] == "promoted"
    assert exported(terminal) == "80"
    assert terminal.harness("report", earlier, "--json").json["gain"] == pytest.approx(0.2, abs=0.01)


def test_a_scorer_that_was_down_is_tried_again_on_resume(terminal, provider):
    scored_by(terminal, "assert not has('down')", more=QUICK)
    provider.script(ENGINEER, once_there_is(terminal, "down", *gives(50)))
    assert run(terminal).code == 4
    (terminal.home / "down").unlink()
    assert terminal.resume().json["best_score"] == 50
    assert len(provider.sent_to(ENGINEER)) == 1


@pytest.mark.parametrize("changed", ["load", "my tâsk/notes.txt"], ids=["the machine", "the task"])
def test_a_noisy_gain_is_judged_once_whatever_changes_before_a_resume(terminal, provider, changed):
    scored_by(terminal, 'score *= (2 if has("load") else 1) + count("runs") % 7 / 1000', more=QUICK)
    provider.script(ENGINEER, *gives(50))
    provider.script(REVIEWER, Raw(404), envelope("approve"))
    assert run(terminal).code == 4
    (terminal.home / changed).touch()
    assert terminal.resume().json["gain"] == pytest.approx(0.5, abs=0.01)
    assert len(provider.sent_to(FALSIFIER)) == 1


@pytest.mark.parametrize(("resumed", "best"), [(70, 70), (90, 85)])
def test_the_campaigns_best_may_come_from_a_run_that_was_resumed_later(terminal, provider, resumed, best):
    scored_by(terminal, more=QUICK)
    provider.script(ENGINEER, *gives(95), Raw(404), *gives(85, resumed), ABSTAIN)
    stopped = run(terminal, generations=2).json["run_id"]
    assert run(terminal).json["best_score"] == 85
    assert terminal.resume(stopped).json["best_score"] == resumed
    for which in (["--all"], ["--task", terminal.task]):
        assert f"100 -> {best} " in top(terminal, *which)
        assert terminal.harness("report", *which, "--json").json["tasks"][0]["best_score"] == best
    assert exported(terminal) == str(best)
    assert run(terminal).json["baseline_score"] == best


def test_the_top_says_that_the_falsifier_was_overruled_in_later_runs_too(terminal, provider):
    scored_by(terminal, more=f"{QUICK}\ncases = 'Anything.'")
    provider.script(ENGINEER, *gives(50, 40))
    provider.script(FALSIFIER, envelope("kill", cases=["1"]), envelope("survive"))
    disputed = run(terminal).json["best_candidate"]
    assert f"the falsifier objected to {disputed}, and was overruled" in top(terminal)
    assert run(terminal).json["overruled"] == [disputed]
    assert "passed the falsifier" not in top(terminal)


def test_the_true_figure_stands_beside_a_claim_about_a_measurement(terminal, provider):
    scored_by(terminal, start=1000, more=QUICK)
    claim = {"kind": "measurement", "ref": "score", "text": "fell to 3"}
    provider.script(ENGINEER, proposes("850", "value") | {"evidence": [claim]})
    provider.script(REVIEWER, envelope("approve", evidence=[claim]))
    run(terminal)
    report = json.loads(terminal.harness("report", "--json").out)
    assert report["promotions"][0]["envelopes"][-1]["evidence"] == [
        claim | {"checked": False, "measured": "850"}
    ]
    assert "(unchecked) measurement score = 850: fell to 3" in terminal.harness(
        "report", "--format", "md"
    ).out.replace("\\", "")
    assert (
        "score = 1000 before the change, and 850 after</small>"
        in terminal.harness("report", "--format", "html").out
    )
    assert "score = 850</small> fell to 3" in terminal.harness("report", "--format", "html").out
