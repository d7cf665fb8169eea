"""Where a run starts: the task's latest promotion that still holds, or else the user's own program."""

import structlog

from harness.errors import ConfigError
from harness.ledger import candidates
from harness.ledger.accounts import Book
from harness.ledger.candidates import Candidate, Fate
from harness.ledger.store import Ledger
from harness.research.evaluation import Evaluator
from harness.research.standings import Entry, Standings
from harness.research.task import Task


async def establish_baseline(
    task: Task, book: Book, run_id: str, evaluator: Evaluator, ledger: Ledger
) -> Standings:
    """Everything is measured again, since the scorer may have changed."""
    database, log = ledger.database, structlog.get_logger()
    cases = await database.transact(candidates.counterexamples, book, str(task.folder))
    record = Candidate(f"{run_id}-0", run_id, task.lineage(book), status=Fate.BASELINE, rank=0)
    start, parent_commit = None, None
    for earlier in await database.transact(candidates.promotions, record.lineage):
        program = task.program_in(ledger.repository.read(str(earlier.commit_id)))
        measurement = await evaluator.measure(f"baseline/{earlier.id}", program, cases)
        if measurement.outcome == "valid":
            record.parent_id, parent_commit = earlier.id, earlier.commit_id
            start = Entry(record, program, measurement)
            break
        log.warning("an earlier best no longer passes", candidate=earlier.id, detail=measurement.feedback)
    if start is None:
        start, cases = await _original(task, record, cases, evaluator)
    files = {**task.public, **start.program}
    record.commit_id = await ledger.repository.commit(record.id, parent_commit, files, "Baseline", whole=True)
    record.score = start.score
    await database.transact(candidates.save, record)
    log.info("baseline", score=start.score, continues=record.parent_id)
    return Standings(task, book, start, cases, evaluator, database)


async def _original(
    task: Task, record: Candidate, cases: list[str], evaluator: Evaluator
) -> tuple[Entry, list[str]]:
    program = task.program_in(task.public)
    measurement = await evaluator.measure("baseline", program, cases)
    if measurement.outcome != "valid" and cases:
        kept = []
        for case in cases:
            if (await evaluator.measure("baseline/case", program, [case])).outcome == "valid":
                kept.append(case)
            else:
                structlog.get_logger().warning(
                    "the task's own program fails a stored case; set aside", case=case
                )
        cases, measurement = kept, await evaluator.measure("baseline", program, kept)
    if measurement.outcome != "valid":
        cause = measurement.feedback or 'the scorer says "valid": false'
        raise ConfigError(f"{task.folder}: the task's own program has no valid score: {cause}")
    return Entry(record, program, measurement), cases
