"""Taking each task in turn: its search, and then for an AlgoTune task the held-out score of its best."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.results.checkout import AlgoTuneTask
from benchmarks.results.held_out import HeldOutScore, score_held_out
from benchmarks.results.report import Result
from benchmarks.results.searches import Searches
from benchmarks.results.task_folder import TaskWriter
from harness.paths import SHIPPED

EXAMPLES = ("circles", "modular-adder")
_PROBLEMS_IN_SEARCH = 7
"""For each evaluation. A gain is confirmed on up to 24 of those."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The work in one folder. A step that was finished there is never done again."""

    folder: Path
    algotune: dict[str, AlgoTuneTask]
    searches: Searches
    writer: TaskWriter
    inputs: int
    repeats: int

    def advance(self, name: str) -> None:
        """Do what is left of a task, if the budget allows."""
        task = self.algotune.get(name)
        if task:
            self.writer.write(task, self._task_folder(name), count=_PROBLEMS_IN_SEARCH)
        self.searches.search(self._task_folder(name))

        result = self.result(name)
        if task and result.run and not result.score and (result.has_solver or self.searches.is_rehearsal):
            solver = self.searches.best_file(result.run, "solver.py")
            folder = self.folder / "held-out" / name
            score = score_held_out(
                task, solver, self.writer, folder, inputs=self.inputs, repeats=self.repeats
            )
            self._keep(score, self._score_file(result))

    def result(self, name: str) -> Result:
        run = self.searches.finished_run(self._task_folder(name))
        result = Result(name=name, run=run, algotune=self.algotune.get(name))
        if run and (file := self._score_file(result)).exists():
            return replace(result, score=HeldOutScore.model_validate_json(file.read_bytes()))
        return result

    def _task_folder(self, name: str) -> Path:
        return SHIPPED / "examples" / name if name in EXAMPLES else self.folder / "tasks" / name

    def _score_file(self, result: Result) -> Path:
        assert result.run
        return self.folder / "scores" / f"{result.name}-{result.run.run_id}-{self.inputs}x{self.repeats}.json"

    @staticmethod
    def _keep(score: HeldOutScore, file: Path) -> None:
        file.parent.mkdir(exist_ok=True)
        unfinished = file.with_suffix(".part")
        unfinished.write_text(score.model_dump_json())
        unfinished.replace(file)
