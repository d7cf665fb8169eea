"""One pass of a candidate through the research loop, and the writing of its record.

A candidate's record has one owner at a time. Until it is promoted, that is its `Trial`. From then on, it
is the `Leaderboard`. Throughout, the score is written by `ScoredCandidate.record_score`.
"""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from harness.adapters.links import Link
from harness.errors import NoValidAnswerError, PassedOverError, RequestRefusedError
from harness.events.stream import emit
from harness.events.types import PhaseStarted
from harness.ledger import candidates
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.elimination import EliminatedError
from harness.research.prompts.assignment import Assignment
from harness.runtime.context import RunContext

WITHOUT_AN_ANSWER = (CandidateStatus.PASSED_OVER, CandidateStatus.REFUSED, CandidateStatus.DROPPED)
"""The statuses of a candidate that was lost because a role's call failed."""


class Trial:
    """Keeps a candidate's record up to date while the candidate is in the loop."""

    def __init__(self, record: Candidate, run: RunContext) -> None:
        self.record = record
        """For others to read. Change it through the methods below."""
        self.earlier = replace(record)
        """The record as an earlier pass left it, if the candidate is being carried on."""
        self.step = record.step
        """What the names of the candidate's journal steps begin with."""
        self.lane = record.lane or 0
        self.generation = record.generation or 0
        self.is_rebuild = record.role == REBUILD
        self._run = run

    def start_phase(self, phase: str) -> None:
        """Tell the live panel and the log what the candidate's lane is doing."""
        if self.earlier.status != CandidateStatus.AWAITING_APPROVAL:  # otherwise its lane has moved on
            emit(PhaseStarted(phase=phase, lane=self.lane, generation=self.generation))

    def reach(self, milestone: Milestone) -> None:
        self.record.reached = milestone

    def set_assignment(self, assignment: Assignment, advisers: Sequence[str]) -> None:
        self.record.role = assignment.role
        self.record.parent_id = assignment.parent_id
        self.record.partner_id = assignment.partner_id
        self.record.leader_id = assignment.leader_id
        self.record.advisers = json.dumps(advisers)

    def set_author(self, link: Link) -> None:
        self.record.author = str(link)

    def set_idea(self, idea: str) -> None:
        self.record.idea = idea

    def set_digest(self, digest: str) -> None:
        self.record.digest = digest

    def set_commit(self, commit_id: str) -> None:
        self.record.commit_id = commit_id

    def forget_score(self) -> None:
        """Take away the score of a program that is about to be replaced by its repair."""
        self.record.score = self.record.scorer = self.record.measurement = None

    def set_detail(self, detail: str) -> None:
        self.record.detail = detail

    def eliminate(self, status: CandidateStatus, detail: str) -> None:
        self.record.status = status
        self.record.detail = detail

    async def save(self) -> None:
        """Write the record to the ledger."""
        await self._run.database.transact(candidates.save, self.record)


@asynccontextmanager
async def open_trial(record: Candidate, run: RunContext) -> AsyncIterator[Trial]:
    """Give a candidate's trial, and save its record however the block ends.

    An elimination, or a role that gives no valid answer, becomes the candidate's status and is not raised.
    Any other error stops the run, and leaves the candidate for a resume.
    """
    trial = Trial(record, run)
    try:
        yield trial
    except EliminatedError as elimination:
        trial.eliminate(elimination.status, str(elimination))
    except PassedOverError as error:
        trial.eliminate(CandidateStatus.PASSED_OVER, str(error))
    except RequestRefusedError as error:
        trial.eliminate(CandidateStatus.REFUSED, str(error))
    except NoValidAnswerError as error:
        trial.eliminate(CandidateStatus.DROPPED, str(error))
    except Exception as error:
        # Stop now, since other lanes could start new work during the save.
        raise run.stop.set(error) from error.__cause__
    finally:
        await trial.save()
