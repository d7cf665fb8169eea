"""The research loop: what happens to one candidate, from choosing its parent to promoting it.

Terms:

- A **candidate** is one attempt to improve the task's program. The task's scorer alone gives it a score.
- The **leader** is the best program so far. A run starts with its baseline as the leader: the user's own
  program, or an earlier run's best.
- The **parent** is the program that a candidate is made from: usually the leader, at times a runner-up.
- To **confirm** a gain is to measure it again on fresh seeds, so that luck is ruled out.
- A **judge** is a model that can refuse a candidate, but cannot give it a score. There are two: the
  falsifier and the reviewer.
- A **counterexample** is a test case that has broken a candidate. Every later candidate must pass it.
- A **kept case** is one that a candidate has passed. Later candidates must too, before a judge is paid.
- A **lane** is one of the run's parallel workers. It takes one candidate at a time through this loop.
- A **trial** is one pass of a candidate through the loop, and keeps its saved record up to date. A
  **challenge** pairs a valid candidate with the leader that it must beat.

docs/glossary.md has the rest, such as role, brief, link, seed and journal.

Stages:

| Stage | What happens | How the candidate can end there |
|---|---|---|
| 1. Choose | Pick a parent, and a role to work on it | superseded |
| 2. Propose | That role edits the parent, with one turn to repair | abstained, bad_edit, duplicate, invalid |
| 3. Evaluate | The program must have a valid score | invalid, scorer_error |
| 4. Confirm | It must beat the leader on fresh seeds, and pass the tests | not_better, unconfirmed, invalid |
| 5. Falsify | It must pass the kept cases, and then the falsifier's attack and new cases | killed |
| 6. Review | The reviewer weighs the change and the attack | rejected |
| 7. Costly steps | The task's paid checks run, if it has any | awaiting_approval, denied, unconfirmed |
| 8. Promote | It becomes the leader | promoted, killed |

A stage ends a candidate by raising `EliminatedError`. Any stage that asks a role can also lose it: it is
dropped if no answer is valid, refused if the request is, and passed over if an optional proposer fails. If a
needed role's links are away, the stage waits inside its call (see `routing/outage.py`).

A candidate that stage 3 or 4 finds invalid may go back to stage 2 for its repair (`search/near_misses.py`).

Several lanes run this loop at once, so the leader may change at any time. The lead is therefore checked again
after stages 4 to 7, and a candidate that has been overtaken is superseded.

Where the output is the answer, a **rebuild** makes a candidate with no proposer. `search/rebuilds`
has what is different then.

Every step that costs anything is in the journal. To carry a candidate on, after a crash or an approval, is
to run the loop again from the top: the steps that it has finished are replayed for nothing.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from harness.contracts.envelopes.research import Attack, Review
from harness.events.reminders import reminding_of
from harness.ledger.candidates import Candidate, CandidateStatus, Milestone
from harness.ledger.case_reports import CaseReport
from harness.reports.phrases import describe_gain
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.elimination import EliminatedError
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.failures import is_bad_seed, require_valid
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.assignment import Assignment
from harness.research.search.authors import Authors
from harness.research.search.case_runner import CaseRunner, KeptReport
from harness.research.search.challenge import Challenge
from harness.research.search.confirmation import Confirmation
from harness.research.search.judges import Judgement, Judges
from harness.research.search.leaderboard import Leaderboard
from harness.research.search.promotion import Promoter
from harness.research.search.proposer import ProposedCandidate, Proposer
from harness.research.search.rebuilds.catch_up import CatchUp
from harness.research.search.rebuilds.precedence import Precedence
from harness.research.search.rebuilds.proposer import RebuildProposer
from harness.research.search.selection import WorkSelector
from harness.research.search.trial import Trial, open_trial
from harness.research.task.definition import Task
from harness.runtime.context import RunContext

_REMINDER_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class ResearchLoop:
    """Takes candidates through the stages. One instance serves every lane."""

    task: Task
    run: RunContext
    leaderboard: Leaderboard
    selector: WorkSelector
    proposer: Proposer
    evaluator: Evaluator
    confirmation: Confirmation
    judges: Judges
    cases: CaseRunner
    costly_steps: CostlySteps
    promoter: Promoter
    authors: Authors
    rebuild_proposer: RebuildProposer
    precedence: Precedence
    catch_up: CatchUp

    async def run_candidate(self, record: Candidate) -> None:
        """Take one candidate as far as it gets. Afterwards, its saved record says how it ended."""
        async with open_trial(record, self.run) as trial, self.precedence.track(trial):
            assignment = await self._choose(trial)
            proposal, challenge = await self._make_confirmed_gain(trial, assignment)
            try:
                kept = await self.cases.require_kept_cases(challenge)
                attack, reports = await self._falsify(trial, challenge, assignment, proposal, kept)
                review = await self._review(trial, challenge, attack, reports)
                await self.precedence.wait_for_proposals(trial)  # first, since they may add kept cases
                await self.cases.require_kept_cases(challenge, after=kept)
                await self._run_costly_steps(trial, challenge, attack, review)
                await self._promote(trial, challenge, review)
            except EliminatedError as elimination:
                self.selector.learn(challenge.candidate, elimination.status)
                raise
            self.selector.learn(challenge.candidate, CandidateStatus.PROMOTED)

    async def _make_confirmed_gain(
        self, trial: Trial, assignment: Assignment
    ) -> tuple[ProposedCandidate, Challenge]:
        """Stages 2 to 4. A near miss may go through them once more, and stage 2 then repairs it."""
        proposal = await self._propose(trial, assignment)
        candidate = None
        try:
            candidate = await self._evaluate(trial, assignment, proposal)
            candidate = await self.catch_up.build_if_overtaken(trial, candidate, assignment)
            challenge = self._challenge_leader(candidate, assignment)
            with reminding_of(f"confirming {candidate.id}", every_seconds=_REMINDER_SECONDS):
                await self._confirm(trial, challenge)
        except EliminatedError as elimination:
            if await self.proposer.grant_repair(trial, assignment, proposal, elimination):
                return await self._make_confirmed_gain(trial, assignment)
            if candidate:
                self.selector.learn(candidate, elimination.status)  # a runner-up may yet be a parent
            raise
        return proposal, challenge

    async def _choose(self, trial: Trial) -> Assignment:
        """Stage 1: pick the parent, the role, and the advice that goes into its brief."""
        trial.start_phase("choosing")
        chooser = self.rebuild_proposer if trial.is_rebuild else self.selector
        assignment = await chooser.assign(trial)
        await trial.save()
        if self._leader_of(assignment).record.scorer != self.task.scorer:
            raise EliminatedError(CandidateStatus.SUPERSEDED, "its parent has no score by the changed scorer")
        return assignment

    async def _propose(self, trial: Trial, assignment: Assignment) -> ProposedCandidate:
        """Stage 2: have the role change the parent. The result is measured once, to see that it builds."""
        proposer = self.rebuild_proposer if trial.is_rebuild else self.proposer
        proposal = await proposer.propose(trial, assignment)
        return replace(proposal, author=await self.authors.add(trial.record, proposal.author))

    async def _evaluate(
        self, trial: Trial, assignment: Assignment, proposal: ProposedCandidate
    ) -> ScoredCandidate:
        """Stage 3: require a valid score. A scorer's crash on a bad seed earns one more measurement."""
        step = trial.step
        cases = assignment.cases
        measurement = proposal.measurement
        if measurement.outcome == "error" and await is_bad_seed(self.evaluator, step, measurement):
            measurement = await self.evaluator.measure(f"{step}/evaluate/again", proposal.program, cases)
        leader = self._leader_of(assignment)
        await require_valid(
            self.evaluator,
            step,
            measurement,
            leader=leader.program,
            cases=cases,
            if_invalid=CandidateStatus.INVALID,
        )
        candidate = ScoredCandidate(trial.record, proposal.program, measurement)
        candidate.record_score(self.task)
        trial.reach(Milestone.VALID)
        return candidate

    async def _confirm(self, trial: Trial, challenge: Challenge) -> None:
        """Stage 4: require a gain that holds on fresh seeds, and the tests. No judge is paid before this.

        Only a candidate that looks better is tested. Of the tests and the seeds, the quicker go first. The
        gain must reach `min_gain`, which for a noisy score is known only at the end.
        """
        is_new = not self._was_confirmed_before(trial)
        if is_new and not await self.confirmation.is_promising(challenge):
            raise EliminatedError(CandidateStatus.NOT_BETTER, challenge.candidate.measurement.feedback)
        if self.leaderboard.best is not challenge.leader:
            self.leaderboard.require_better_score(challenge.candidate, challenge.leader)
        if is_new and self.leaderboard.best.is_exact:
            self.leaderboard.require_min_gain(challenge.candidate)

        trial.reach(Milestone.BETTER)
        tests = self.evaluator.tests.original
        are_tests_quicker = tests and tests.seconds <= self.confirmation.expected_seconds(challenge)
        if are_tests_quicker:
            await self._test(trial, challenge)
        trial.start_phase("confirming")
        await self.confirmation.confirm(challenge, challenge.leader)
        if tests and not are_tests_quicker:
            await self._test(trial, challenge)
        trial.reach(Milestone.CONFIRMED)
        await self.promoter.require_lead(challenge)
        if is_new:
            self.leaderboard.require_min_gain(challenge.candidate)

    async def _test(self, trial: Trial, challenge: Challenge) -> None:
        trial.start_phase("testing")
        if failure := await self.evaluator.tests.find_failure(trial.step, challenge.candidate.program):
            raise EliminatedError(CandidateStatus.INVALID, failure)

    async def _falsify(
        self,
        trial: Trial,
        challenge: Challenge,
        assignment: Assignment,
        proposal: ProposedCandidate,
        kept: KeptReport,
    ) -> tuple[Judgement[Attack], list[CaseReport]]:
        """Stage 5: let the falsifier attack the candidate, and run the test cases that it offers.

        A counterexample kills the candidate, whatever the falsifier decided. Its decision to kill stands
        too, unless the candidate passes one of its cases, or it quotes code that is not there. Then the
        reviewer settles the matter.
        """
        pinned_score = await self.judges.pin_score(trial.step, self._score_to_judge(trial, challenge))
        await trial.save()

        trial.start_phase("falsifier")
        attack = await self.judges.ask_falsifier(
            challenge,
            proposal=proposal,
            baseline=self.leaderboard.ever_led[assignment.baseline_id],
            pinned_score=pinned_score,
            coverage=await self.cases.coverage(challenge, kept),
        )
        reports = await self.cases.run_attack(challenge, attack.envelope)
        is_in_doubt = attack.misquotes or any(report.passed_count for report in reports)
        if attack.envelope.decision == "kill" and not is_in_doubt:
            raise EliminatedError(CandidateStatus.KILLED, attack.envelope.why)
        trial.reach(Milestone.SURVIVED)
        await self.promoter.require_lead(challenge)
        return attack, reports

    async def _review(
        self, trial: Trial, challenge: Challenge, attack: Judgement[Attack], reports: list[CaseReport]
    ) -> Judgement[Review]:
        """Stage 6: require the approval of the reviewer, who also sees the attack and what came of it."""
        trial.start_phase("reviewer")
        review = await self.judges.ask_reviewer(challenge, attack, reports)
        if review.envelope.decision == "reject":
            raise EliminatedError(CandidateStatus.REJECTED, review.envelope.why)
        await self.promoter.require_lead(challenge)
        return review

    async def _run_costly_steps(
        self, trial: Trial, challenge: Challenge, attack: Judgement[Attack], review: Judgement[Review]
    ) -> None:
        """Stage 7: run the task's paid checks. An operator role, if there is one, may decline to pay."""
        justification = trial.record.idea
        if self.costly_steps.steps and self.judges.has_operator:
            trial.start_phase("operator")
            request = await self.judges.ask_operator(challenge, review)
            if request and request.decision == "skip":
                detail = f"the operator would not pay to check it: {request.why}"
                raise EliminatedError(CandidateStatus.DENIED, detail)
            if request:
                justification = request.why

        trial.start_phase("costly steps")
        reason = f"{self._describe_progress(challenge.candidate, attack.envelope)}. {justification}"
        would_disturb_timing = self.task.settings.bench and self.costly_steps.steps
        async with self.evaluator.slot() if would_disturb_timing else nullcontext():
            await self.costly_steps.require_pass(
                challenge.candidate, cases=challenge.cases, step=trial.step, reason=reason
            )

    async def _promote(self, trial: Trial, challenge: Challenge, review: Judgement[Review]) -> None:
        """Stage 8: make the candidate the leader, if it is still ahead and passes any new counterexamples."""
        trial.set_detail(review.envelope.why)
        await self.precedence.wait_for_proposals(trial)  # again, since more may have come meanwhile
        await self.promoter.promote(challenge)

    def _leader_of(self, assignment: Assignment) -> ScoredCandidate:
        """Return the program that led when the assignment was made."""
        return self.leaderboard.ever_led[assignment.leader_id]

    def _challenge_leader(self, candidate: ScoredCandidate, assignment: Assignment) -> Challenge:
        return Challenge(
            candidate=candidate,
            leader=self._leader_of(assignment),
            cases=assignment.cases,
            tried=assignment.tried,
            step=candidate.record.step,
        )

    def _was_confirmed_before(self, trial: Trial) -> bool:
        """Whether an earlier pass through the loop confirmed this candidate, under the same scorer."""
        return trial.earlier.reached >= Milestone.CONFIRMED and trial.earlier.scorer == self.task.scorer

    def _score_to_judge(self, trial: Trial, challenge: Challenge) -> float | None:
        """Return the score to ask the judges about: the one from an earlier pass, if that still stands."""
        if self._was_confirmed_before(trial):
            return trial.earlier.score
        # A noisy score differs each time, which is no reason to ask the judges again.
        if trial.earlier.reached >= Milestone.CONFIRMED and not challenge.candidate.is_exact:
            return trial.earlier.score
        return challenge.candidate.score

    def _describe_progress(self, candidate: ScoredCandidate, attack: Attack) -> str:
        """Sum up the gain and the judges' verdicts, for a user who is asked to approve a costly step."""
        gain = describe_gain(candidate.score_beside(self.leaderboard.best), candidate.score)
        if attack.decision == "kill":
            return f"{gain}, and the reviewer overruled the falsifier"
        return f"{gain}, and both judges passed it"
