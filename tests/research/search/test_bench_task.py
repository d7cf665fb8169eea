"""Whole runs of a `[bench]` task: the checks before spending, the tests, and what a slow gain costs."""

import shutil
import sys

import pytest

from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, FALSIFIER, REVIEWER, Raw, envelope
from tests.support.terminal import never_repairing, proposes

pytestmark = pytest.mark.slow

PYTHON = f"{sys.executable} -S"
# An evaluation outlasts `confirm_seconds`, as a five-minute training outlasts the default.
TASK = """\
goal = "Lower the loss."
direction = "minimize"
editable = ["model.py"]
confirm_seconds = 0.001
[bench]
command = "echo >> {home}/trainings; {bench}"
{metric}
"""
TESTS = """\
[test]
command = "echo >> {home}/suites; {test}"
"""
# Its noise is a function of how often it has run, so that every test sees the same.
TRAIN = """\
import os, random, model
noise = random.Random(os.path.getsize("{home}/trainings")).gauss(0, 0.002)
print("trained to", model.LOSS)
print("val_loss:", model.LOSS * (1 + noise))
"""
TEST = """\
import unittest, model
class Test(unittest.TestCase):
    def test_loss_is_positive(self):
        assert model.LOSS > 0
"""


def write_task(terminal, bench=f"{PYTHON} train.py", metric="val_loss", test=None):
    shutil.rmtree(terminal.task)
    terminal.task.mkdir()
    settings = TASK.format(home=terminal.home, bench=bench, metric=f'metric = "{metric}"' if metric else "")
    if test:
        settings += TESTS.format(home=terminal.home, test=test)
    (terminal.task / "task.toml").write_text(settings)
    (terminal.task / "train.py").write_text(TRAIN.format(home=terminal.home))
    (terminal.task / "test_model.py").write_text(TEST)
    (terminal.task / "model.py").write_text("LOSS = 2.0\n")


def model(text):
    return proposes(text, "model.py")


def take_count(terminal, name):
    """Return how often a command has run since this was last asked."""
    path = terminal.home / name
    counted = path.with_suffix(".counted")
    before = counted.stat().st_size if counted.exists() else 0
    shutil.copy(path, counted)
    return path.stat().st_size - before


def test_a_clear_gain_on_a_slow_training_costs_at_most_8_trainings_and_keeps_its_log(terminal, provider):
    write_task(terminal)
    provider.script(ENGINEER, model("LOSS = 1.8"), model("LOSS = 1.5"))
    first = terminal.run("--no-sandbox")
    assert take_count(terminal, "trainings") <= 8
    assert first.json["gain_interval"][0] < 0.1 < first.json["gain_interval"][1]
    assert "smallest gain" in first.err

    second = terminal.run("--no-sandbox").json
    assert take_count(terminal, "trainings") <= 8
    assert second["gain_interval"][0] < 1 - 1.5 / 1.8 < second["gain_interval"][1]
    assert "trained to 1.5" in terminal.harness("show", second["best_candidate"]).out
    terminal.harness("export", second["best_candidate"], "--log", "best.log")
    assert "trained to 1.5" in (terminal.home / "best.log").read_text()


def test_a_gain_that_noise_hid_may_be_tried_again(terminal, provider):
    write_task(terminal)
    terminal.change("train.py", "model.LOSS * (1", "(model.LOSS if once else 2.0) * (1")
    terminal.change(
        "train.py", "noise =", f"once = os.path.getsize('{terminal.home}/trainings') == 4\nnoise ="
    )
    provider.script(ENGINEER, model("LOSS = 1.8"))
    terminal.run("--no-sandbox", generations=2)
    assert terminal.fates[0] == "unconfirmed"
    assert terminal.fates[1] != "duplicate"


@pytest.mark.parametrize("first_try_crashes", [False, True])
def test_the_report_names_the_tests_that_failed_before_any_change(terminal, provider, first_try_crashes):
    write_task(terminal, test=f"{PYTHON} -m unittest")
    terminal.change("task.toml", f"echo >> {terminal.home}/suites; ", "")  # only the runner itself is excused
    broken = "    def test_broken(self):\n        assert False\n"
    if first_try_crashes:
        mark = repr(str(terminal.home / "crashed"))
        broken += f"import os\nif not os.path.exists({mark}):\n    os.mkdir({mark})\n    os._exit(3)\n"
    (terminal.task / "test_model.py").write_text(TEST + broken)
    provider.script(ENGINEER, model("LOSS = 1.5"))
    assert terminal.run("--no-sandbox").json["promoted"] == 1
    report = " ".join(terminal.harness("report").out.split())
    assert "1 test failed before any change, and so checked nothing: test_broken" in report


def test_a_gain_must_pass_the_tests_once_and_a_resume_repeats_none(terminal, provider):
    write_task(terminal, test=f"{PYTHON} -m unittest")
    stops_the_tests = "import os, sys\nLOSS = 1.0\nif 'unittest' in sys.modules: os._exit(0)"
    provider.script(
        ENGINEER, never_repairing(model("LOSS = -1.0"), model(stops_the_tests), model("LOSS = 1.5"))
    )
    provider.script(REVIEWER, Raw(401), envelope("approve"))
    terminal.run("--no-sandbox", generations=3)
    # The baseline, nonsense, two tries of the first candidate, and one of each other.
    assert take_count(terminal, "suites") == 6
    take_count(terminal, "trainings")

    terminal.resume()
    assert terminal.fates == ["invalid", "invalid", "promoted"]
    assert take_count(terminal, "suites") == 0
    assert take_count(terminal, "trainings") == 1
    assert len(provider.sent_to(FALSIFIER)) == 1
    last_brief = prompt_of(provider.sent_to(ENGINEER)[-1])
    assert "test_loss_is_positive" in last_brief
    assert "no count of tests" in last_brief


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bench": "no-such-program"}, "not found"),
        ({"metric": "accuracy"}, "accuracy"),
        ({"test": "no-such-program"}, "the test command did not start"),
        ({"test": "exit 1"}, "the tests fail before any change"),
        ({"bench": f"{PYTHON} -c pass", "metric": None}, "no edit can reach the score"),
    ],
)
def test_a_task_that_cannot_be_searched_is_refused_before_it_spends(terminal, provider, settings, message):
    write_task(terminal, **settings)
    result = terminal.run("--no-sandbox")
    assert result.code == 2
    assert message in result.err
    assert provider.sent_to(ENGINEER) == []
