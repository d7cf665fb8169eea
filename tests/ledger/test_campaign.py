"""Finding a task's best candidate over its runs."""

from harness.ledger import campaign, candidates, runs
from harness.ledger.candidates import Candidate, CandidateStatus
from harness.ledger.store import Ledger


def add_run_that_ends_before_it_starts(db):
    runs.start(db, "run", runs.NewRun("research", "/task", 1, settings={"direction": "maximize"}))
    for rank, status in enumerate([CandidateStatus.BASELINE, CandidateStatus.PROMOTED]):
        candidate = Candidate(f"run-{rank}", "run", lineage="", status=status, score=rank, rank=rank)
        candidate.ended_at = candidate.started_at - 3600 + rank
        candidates.save(db, candidate)


def test_the_best_is_found_though_the_clock_was_set_back_during_the_run(tmp_path):
    with Ledger(tmp_path / "ledger") as ledger:
        ledger.database.call(add_run_that_ends_before_it_starts)
        assert ledger.database.call(campaign.latest_best).id == "run-1"
