"""A task whose answer is its output: one number, which a shell script writes."""

from tests.support.terminal import proposes

TASK = """\
goal = "Lower the value."
direction = "minimize"
editable = ["build.sh"]
answer = "output"
confirm_seconds = 0.001
{settings}
[build]
command = ["sh", "build.sh"]
[score]
command = ["sh", "score.sh"]
"""
SCORER = """echo "{\\"valid\\": true, \\"score\\": $(cat $HARNESS_OUT/value)}"\n"""


def lowering_by(step):
    """A build that writes 100 at first, and after that `step` less than its parent did."""
    return f"echo $(( $(cat $HARNESS_PARENT/value || echo {100 + step}) - {step} )) > $HARNESS_OUT/value\n"


def write_output_task(terminal, build, settings=""):
    terminal.task = terminal.project / "task"
    terminal.task.mkdir()
    for name, text in {
        "task.toml": TASK.format(settings=settings),
        "build.sh": build,
        "score.sh": SCORER,
    }.items():
        (terminal.task / name).write_text(text)


def proposes_build(build):
    return proposes(build, "build.sh")
