"""What `harness show` opens: one run, one candidate or one call, found by its id."""

from dataclasses import dataclass

from harness.errors import ConfigError
from harness.ledger import calls, candidates, runs
from harness.ledger.calls import CallRow
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.ledger.runs import RunRow
from harness.reports.views.candidate import CandidateDetail, read_candidate_detail
from harness.reports.views.transcript import RoleCall, Transcript, group_by_step, read_transcript

MAX_LISTED = 200


@dataclass(frozen=True, kw_only=True)
class RunView:
    """A run, with its latest candidates, calls and requests."""

    run: RunRow
    candidates: list[Candidate]
    calls: list[RoleCall]
    requests: list[CallRow]


@dataclass(frozen=True, kw_only=True)
class CandidateView:
    """A candidate's evidence, with all the calls that were made for it."""

    run: RunRow
    detail: CandidateDetail
    requests: list[CallRow]

    @property
    def calls(self) -> list[RoleCall]:
        return group_by_step(self.requests)

    @property
    def total(self) -> RoleCall:
        return RoleCall(self.requests)


@dataclass(frozen=True, kw_only=True)
class CallView:
    """The request that was asked for, as it was sent and answered, and the call that it is part of."""

    run: RunRow
    request: CallRow
    raw_request: str | None
    """None once it has been pruned."""
    raw_reply: str | None
    transcript: Transcript


DetailView = RunView | CandidateView | CallView


def find_detail(reader: LedgerReader, wanted_id: str) -> DetailView:
    """Read the run, candidate or call with this id. Raises `ConfigError` if there is none."""
    db = reader.db
    run = runs.find(db, wanted_id) if wanted_id else None
    if run:
        return RunView(
            run=run,
            candidates=candidates.latest_in(db, run.id, MAX_LISTED),
            calls=group_by_step(calls.list_steps(db, run.id, calls.latest_steps(db, run.id, MAX_LISTED))),
            requests=calls.list_calls(db, run.id, limit=MAX_LISTED),
        )
    if candidate := candidates.find(db, wanted_id):
        return CandidateView(
            run=_existing_run(reader, candidate.run_id),
            detail=read_candidate_detail(reader, candidate),
            requests=calls.list_calls(db, candidate.run_id, candidate.step),
        )
    if request := calls.find(db, wanted_id):
        return CallView(
            run=_existing_run(reader, request.run_id),
            request=request,
            raw_request=calls.read_request(db, request),
            raw_reply=calls.read_reply(db, request),
            transcript=read_transcript(db, request.run_id, request.step),
        )
    raise ConfigError(f"no call, candidate or run {wanted_id!r}; harness show RUN lists a run's")


def _existing_run(reader: LedgerReader, run_id: str) -> RunRow:
    run = runs.find(reader.db, run_id)
    assert run
    return run
