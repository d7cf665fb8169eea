"""Where a run starts: the best of the user's own program and the task's earlier promotions."""

import math
import time
from collections.abc import Sequence

from harness.errors import ConfigError, UnfitWorkerError
from harness.ledger import candidates
from harness.ledger.accounts import Book
from harness.ledger.candidates import Candidate, Fate
from harness.ledger.store import Ledger
from harness.log import log
from harness.research.entry import Entry, restore
from harness.research.evaluation import Evaluator
from harness.research.measurement import Measurement
from harness.research.standings import Standings
from harness.research.task import Program, Task
from harness.research.toolchain import python_of


async def establish_standings(
    task: Task, book: Book, run_id: str, evaluator: Evaluator, ledger: Ledger
) -> Standings:
    """A resumed run takes up its own. A new one measures everything again."""
    database, own = ledger.database, task.program_in(task.public)
    stored = await database.transact(candidates.counterexamples, book, str(task.folder))
    try:
        measurement, cases = await _measure_original(task, own, stored, evaluator)
    except UnfitWorkerError as error:  # with no baseline yet, that is bad input, as on one machine
        raise ConfigError(str(error.__cause__)) from error
    if not (led := await database.transact(candidates.ever_led, run_id)):
        starts = await _choose_start(task, book, run_id, measurement, cases, evaluator, ledger)
        return Standings(task, book, starts, cases, evaluator, database)
    # The measurements above were replayed, so they say nothing of this machine as it is now.
    require_valid_start(task, await evaluator.measure(f"resume/{time.time()}", own, cases))
    standings = Standings(task, book, [restore(task, ledger, r) for r in led], cases, evaluator, database)
    if any(record.scorer != task.scorer for record in led if record.status != Fate.REVOKED):
        log.warning("the scorer has changed, so the leaders are measured again")
        await standings.rescore(measurement)
    await standings.retest("resume", "it fails a counterexample")
    return standings


async def _choose_start(
    task: Task,
    book: Book,
    run_id: str,
    measurement: Measurement,
    cases: list[str],
    evaluator: Evaluator,
    ledger: Ledger,
) -> list[Entry]:
    database, lineage, own = ledger.database, task.lineage(book), task.program_in(task.public)

    async def record(name: str, program: Program, measured: Measurement, parent: Candidate | None) -> Entry:
        made = Candidate(
            f"{run_id}-{name}", run_id, lineage, parent.id if parent else None, status=Fate.BASELINE
        )
        files, on = {**task.public, **program}, parent.commit_id if parent else None
        made.commit_id = await ledger.repository.commit(made.id, on, files, "Baseline", whole=True)
        return Entry(made, program, measured).noted(task)

    promotions = await database.transact(candidates.promotions, lineage)
    if not promotions and (
        other := await database.transact(candidates.promoted_before, book, str(task.folder))
    ):
        detail = (
            f"you changed the program, so this run starts from it; harness export {other.id} has the old best"
        )
        log.warning("earlier gains are not carried over", detail=detail)
    earlier = await _best_earlier(task, promotions, cases, evaluator, ledger)
    starts = []
    if earlier and not _clearly_beats(task, measurement, earlier.measurement):
        starts.append(await record("original", own, measurement, None))
        starts.append(await record("0", earlier.program, earlier.measurement, earlier.record))
    else:
        starts.append(await record("0", own, measurement, None))
    starts[-1].record.rank = 0
    await database.transact(candidates.save, *(entry.record for entry in starts))
    log.info("baseline", score=starts[-1].score, continues=starts[-1].record.parent_id)
    if starts[-1].measurement.error:
        log.info("the scorer is noisy, so each gain will be tested on paired seeds")
    return starts


async def _measure_original(
    task: Task, program: Program, cases: list[str], evaluator: Evaluator
) -> tuple[Measurement, list[str]]:
    """With the stored cases that it passes. The others no longer fit the task."""
    measurement = await evaluator.estimate("baseline", program, cases)
    if measurement.outcome != "valid" and cases:
        kept = []
        for case in cases:
            if (await evaluator.measure("baseline/case", program, [case])).outcome == "valid":
                kept.append(case)
            else:
                log.warning("the task's own program fails a stored case; set aside", case=case)
        cases, measurement = kept, await evaluator.estimate("baseline", program, kept)
    require_valid_start(task, measurement)
    return measurement, cases


def require_valid_start(task: Task, measurement: Measurement) -> None:
    if measurement.outcome != "valid":
        cause = measurement.feedback or 'the scorer says "valid": false'
        if "ModuleNotFoundError" in cause or "No module named" in cause:
            cause += f"\nInstall it for {python_of(task)}, or name another Python in HARNESS_PYTHON."
        raise ConfigError(f"{task.folder}: the task's own program has no valid score: {cause}")
    if task.origin and measurement.feedback.startswith("error:"):
        log.warning("its evaluator faults the task's own program", detail=measurement.feedback)


def _clearly_beats(task: Task, one: Measurement, other: Measurement) -> bool:
    """By more than noise, so that luck cannot undo a confirmed gain."""
    return task.gain(one.score or 0, other.score or 0) > 3 * math.hypot(one.error, other.error)


async def _best_earlier(
    task: Task, latest_first: Sequence[Candidate], cases: list[str], evaluator: Evaluator, ledger: Ledger
) -> Entry | None:
    """Stored scores may be from another scorer, so the latest that passes competes with the best."""
    best_first = sorted(latest_first, key=lambda c: c.score or 0, reverse=task.beats(1, 0))
    best, failed = None, set()
    for order in (latest_first, best_first):
        for earlier in (candidate for candidate in order if candidate.id not in failed):
            program = task.program_in(ledger.repository.read(str(earlier.commit_id)))
            measured = await evaluator.estimate(f"baseline/{earlier.id}", program, cases)
            if measured.outcome == "valid":
                entry = Entry(earlier, program, measured)
                best = entry if best is None or _clearly_beats(task, measured, best.measurement) else best
                break
            failed.add(earlier.id)
            log.warning("an earlier best no longer passes", candidate=earlier.id, detail=measured.feedback)
    return best
