"""What `harness show` opens: one run, one candidate or one call, found by its id."""

from dataclasses import dataclass

from harness.errors import ConfigError
from harness.ledger import calls, candidates, runs
from harness.ledger.calls import CallRow, CallText
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.reports.views.candidate import CandidateDetail, read_candidate_detail

MAX_LISTED = 200


@dataclass(frozen=True, kw_only=True)
class RunView:
    """A run, with its latest candidates and calls."""

    run: RunRow
    candidates: list[Candidate]
    calls: list[CallRow]


@dataclass(frozen=True, kw_only=True)
class CandidateView:
    """A candidate's evidence, with all the calls that were made for it."""

    run: RunRow
    detail: CandidateDetail
    calls: list[CallRow]

    @property
    def known_cost(self) -> int:
        return sum(call.cost_nanos or 0 for call in self.calls)

    @property
    def has_calls_of_unknown_cost(self) -> bool:
        return any(call.cost_nanos is None for call in self.calls)


@dataclass(frozen=True, kw_only=True)
class CallView:
    """A call, with its request and reply, and all the attempts of its step."""

    run: RunRow
    call: CallRow
    text: CallText
    attempts: list[CallRow]


DetailView = RunView | CandidateView | CallView


def find_detail(reader: LedgerReader, wanted_id: str) -> DetailView:
    """Read the run, candidate or call with this id. Raises `ConfigError` if there is none."""
    db = reader.db
    run = runs.find(db, wanted_id) if wanted_id else None
    if run:
        return RunView(
            run=run,
            candidates=candidates.latest_in(db, run.id, MAX_LISTED),
            calls=calls.list_calls(db, run.id, limit=MAX_LISTED),
        )
    if candidate := candidates.find(db, wanted_id):
        return CandidateView(
            run=_existing_run(reader, candidate.run_id),
            detail=read_candidate_detail(reader, candidate),
            calls=calls.list_calls(db, candidate.run_id, candidate.step),
        )
    if call := calls.find(db, wanted_id):
        return CallView(
            run=_existing_run(reader, call.run_id),
            call=call,
            text=CallText(request=calls.read_request(db, call), reply=calls.read_reply(db, call)),
            attempts=calls.list_calls(db, call.run_id, call.step, limit=MAX_LISTED),
        )
    raise ConfigError(f"no call, candidate or run {wanted_id!r}; harness show RUN lists a run's")


def _existing_run(reader: LedgerReader, run_id: str) -> RunRow:
    run = runs.find(reader.db, run_id)
    assert run
    return run
