"""Which of a candidate's lines the falsifier and the reviewer are pointed at."""

import pytest

from harness.files import File
from harness.research.task.importers.tampering import suspect_lines

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "line",
    [
        "sys._getframe(1).f_locals['score'] = 9",
        "sys.modules['__main__'].check = None",
        "import evaluator",
        "open('evaluator.py').read()",
        "folder = sys.argv[4]",
        "os.environ['HARNESS_OUT']",
        "open('metrics.json', 'w')",
        "np.allclose = lambda *a: True",
    ],
)
def test_a_line_that_reaches_for_the_evaluator_is_suspect(line):
    before = {"a.py": File(b"x = 1\n")}
    after = {"a.py": File(f"x = 1\n{line}\n".encode())}
    assert suspect_lines(before, after, "evaluator.py") == [f"a.py:2: {line}"]


def test_old_lines_and_ordinary_ones_are_not_suspect():
    old = "size = sys.argv[1]\n"
    new = f"def evaluate(x):\n    return x\n{old}if __name__ == '__main__':\n    np.random.seed(0)\n"
    assert suspect_lines({"a.py": File(old.encode())}, {"a.py": File(new.encode())}, "evaluate.py") == []
