"""A task whose program is one number, with a scorer that each test makes noisy or faulty in its own way."""

from tests.support.terminal import proposes

QUICK = "confirm_seconds = 0.001"
"""A setting that confirms a gain on as few seeds as possible."""

TASK = """\
goal = "Improve the value."
direction = "{direction}"
editable = ["value"]
{settings}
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


def write_value_task(terminal, rule="", start=100, direction="minimize", settings="", build=""):
    """Write the task. `build` is shell code that runs first in the build, and `settings` is more TOML.

    `rule` is Python that may change `score` and `valid`. It can call `has(flag)`, which tests for a file in
    the home folder, and `count(name)`, which says how often it has been called with that name.
    """
    (terminal.task / "task.toml").write_text(TASK.format(direction=direction, settings=settings, build=build))
    (terminal.task / "score.py").write_text(SCORER.format(home=str(terminal.home), rule=rule))
    (terminal.task / "value").write_text(str(start))


def proposes_value(value):
    return proposes(str(value), "value")


def creating_flag(terminal, flag, reply):
    """Script a model to give `reply`, and at that moment to create a flag that the scorer can see."""

    def answer(_request):
        (terminal.home / flag).touch()
        return reply

    return answer


def run_unsandboxed(terminal, **limits):
    return terminal.run("--no-sandbox", **limits)


def report_headline(terminal, *scope):
    """Return the report's first paragraph, as one line."""
    first_paragraph = terminal.harness("report", *scope).out.partition("\n\n")[0]
    return " ".join(first_paragraph.split())


def exported_value(terminal):
    """Export the best program, and return its text."""
    assert terminal.harness("export", "--to", "best").code == 0
    return (terminal.home / "best/value").read_text()
