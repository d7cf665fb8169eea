"""The score step: check every answer with the task's own test, and give the speed-up from outside."""

import io
import json
import logging
import os
import pickle
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.results.steps import answers, hidden_task, timer

# AlgoTune's limit on one problem.
_MAX_SLOWDOWN = 20
_LEAST_LIMIT_SECONDS = 5

_FAULT_CHARACTERS = 300


def find_fault(task: Any, problem_file: Path, answer_file: Path) -> str | None:
    """Say why the task's test refuses an answer, in the words that it logs. None if it passes."""
    problem = pickle.loads(problem_file.read_bytes())
    log = io.StringIO()
    logging.basicConfig(stream=log, format="%(message)s", force=True)
    try:
        if task.is_solution(problem, answers.decode(answer_file.read_bytes())):
            return None
    except Exception as error:  # most tests raise on an answer of the wrong form
        return f"{type(error).__name__}: {error}"
    return log.getvalue().strip() or "it gave no reason"


def score() -> dict[str, Any]:
    inputs, outputs = Path(os.environ["HARNESS_IN"]), Path(os.environ["HARNESS_OUT"])
    task = hidden_task.load_task()
    files = timer.problem_files()
    faults = [fault for file in files if (fault := find_fault(task, file, outputs / file.name))]
    if faults:
        feedback = (
            f"is_solution refused {len(faults)} of {len(files)} answers: {faults[0][:_FAULT_CHARACTERS]}"
        )
        return {"valid": False, "feedback": feedback, "metrics": {"wrong_answers": len(faults)}}

    pairs = list(zip(timer.read_times(inputs), timer.read_times(outputs), strict=True))
    late = sum(new.outside > max(_MAX_SLOWDOWN * old.outside, _LEAST_LIMIT_SECONDS) for old, new in pairs)
    if late:
        feedback = (
            f"{late} of {len(files)} answers took over {_MAX_SLOWDOWN} times as long as the reference's"
        )
        return {"valid": False, "feedback": feedback, "metrics": {"late_answers": late}}

    seconds = {
        "reference_ms": fmean(old.outside for old, _ in pairs),
        "solver_ms": fmean(new.outside for _, new in pairs),
        "solver_ms_without_transfer": fmean(new.inside for _, new in pairs),
    }
    return {
        "valid": True,
        # Each problem is timed once, so one stall would sway a mean.
        "score": median(old.outside / new.outside for old, new in pairs),
        "metrics": {name: round(1000 * value, 3) for name, value in seconds.items()},
        "feedback": json.dumps(pairs) if hidden_task.read_settings()["lists_times"] else "",
    }


if __name__ == "__main__":
    print(json.dumps(score()))
