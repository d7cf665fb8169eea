"""The inputs step: draw fresh problems, and time the reference on them before any candidate has started."""

import os
import pickle
import random
from pathlib import Path

from benchmarks.results.steps import hidden_task, timer


def main() -> None:
    folder = Path(os.environ["HARNESS_IN"])
    settings = hidden_task.read_settings()
    task = hidden_task.load_task()
    seeds = random.Random(os.environ["HARNESS_SEED"])
    for name in (timer.WARM_UP_FILE, *(f"problem-{number:03}" for number in range(settings["count"]))):
        problem = task.generate_problem(settings["size"], random_seed=seeds.getrandbits(31))
        (folder / name).write_bytes(pickle.dumps(problem, protocol=5))
    # A trusted step has the original solver.py, which calls the reference.
    timer.write_times(folder, timer.time_solver(answer_folder=None))


if __name__ == "__main__":
    main()
