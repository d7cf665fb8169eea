"""Building the parts of a search, and connecting them to each other."""

from pathlib import Path

from harness.agent.agent import Agent
from harness.events.stream import note
from harness.ledger import candidates
from harness.ledger.accounts import RunMode
from harness.ledger.rebuilds import REBUILD
from harness.research.evaluation.case_generator import GeneratorRunner
from harness.research.evaluation.costly_steps import CostlySteps
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.output_builds import OutputBuilds
from harness.research.lanes import Lanes
from harness.research.limits import SearchLimits
from harness.research.loop import ResearchLoop
from harness.research.prompts.judge_briefs import JudgeBriefs
from harness.research.prompts.material import TaskMaterial
from harness.research.prompts.proposer_briefs import ProposerBriefs
from harness.research.roles import Roles
from harness.research.search.advisers import Advisers
from harness.research.search.announcer import Announcer
from harness.research.search.approval_queue import ApprovalQueue
from harness.research.search.archive import Archive
from harness.research.search.assignment_briefs import AssignmentBriefs
from harness.research.search.authors import Authors
from harness.research.search.availability import Availability
from harness.research.search.baseline import StartingPoint
from harness.research.search.case_runner import CaseRunner
from harness.research.search.confirmation import Confirmation
from harness.research.search.engineers import Engineers
from harness.research.search.forecast import CandidateForecaster
from harness.research.search.history import History
from harness.research.search.judges import Judges
from harness.research.search.near_misses import NearMisses
from harness.research.search.promotion import Promoter
from harness.research.search.proposer import Proposer
from harness.research.search.rebuilds.catch_up import CatchUp
from harness.research.search.rebuilds.lane import RebuildLane
from harness.research.search.rebuilds.precedence import Precedence
from harness.research.search.rebuilds.proposer import RebuildProposer
from harness.research.search.rebuilds.rebuilder import Rebuilder
from harness.research.search.role_calls import RoleCaller, command_limits
from harness.research.search.selection import WorkSelector
from harness.research.search.snapshots import Snapshots
from harness.research.search.stall import Stall
from harness.research.search.stop_rules import StopRules
from harness.research.task.definition import Task
from harness.runtime.context import RunContext
from harness.runtime.notices import Notices
from harness.spend.pacing import Pacer


async def build_lanes(
    *,
    run: RunContext,
    task: Task,
    mode: RunMode,
    roles: Roles,
    limits: SearchLimits,
    stall_budget: int,
    seconds_used: float,
    start: StartingPoint,
    material: TaskMaterial,
    agent: Agent,
    history_folder: Path,
    evaluator: Evaluator,
    generators: GeneratorRunner,
    costly_steps: CostlySteps,
    notices: Notices,
) -> Lanes:
    """Return a run's lanes, ready to search, with all that a resume takes up from the ledger."""
    leaderboard = start.leaderboard
    before_resume = await run.database.transact(candidates.made_in, run.id)
    proposed = [record for record in before_resume if record.role != REBUILD]
    roles = roles.keeping(agent.dispatcher.is_set_up)
    note("roles", taking_part=[contract.role for contract in roles.taking_part])

    caller = RoleCaller(
        agent=agent,
        roles=roles,
        evaluator=evaluator,
        generators=generators,
        costly_steps=costly_steps,
        history=History(history_folder, task=task, mode=mode, run=run),
        command_limits=command_limits(task, leaderboard.original.measurement.seconds),
    )
    advisers = Advisers(
        contracts=roles.advisers, task=task, mode=mode, run=run, caller=caller, leaderboard=leaderboard
    )
    snapshots = Snapshots(
        material=material, run=run, lineage=leaderboard.lineage, limits=limits, advisers=advisers
    )
    stall = Stall(run=run, mode=mode, roles=roles, limits=limits, budget=stall_budget, before_resume=proposed)
    engineers = Engineers(
        run=run,
        availability=Availability(roles, agent.dispatcher, limits.width),
        leaderboard=leaderboard,
        width=limits.width,
        before_resume=proposed,
    )
    briefs = ProposerBriefs(material)
    authors = Authors(run)
    times_picked = run.database.read(candidates.children_by_digest, leaderboard.lineage)
    archive = Archive(task, leaderboard.original.program, times_picked)
    assignments = AssignmentBriefs(
        task=task,
        run=run,
        briefs=briefs,
        leaderboard=leaderboard,
        archive=archive,
        counterexamples=start.counterexamples,
        snapshots=snapshots,
        width=limits.width,
    )
    selector = WorkSelector(
        task=task,
        run=run,
        roles=roles,
        assignments=assignments,
        leaderboard=leaderboard,
        archive=archive,
        counterexamples=start.counterexamples,
        advisers=advisers,
        snapshots=snapshots,
        stall=stall,
        engineers=engineers,
        authors=authors,
    )
    await advisers.restore()
    await selector.restore(proposed)

    builds = OutputBuilds(evaluator, run)
    proposer = Proposer(
        task=task,
        run=run,
        roles=roles,
        briefs=briefs,
        assignments=assignments,
        caller=caller,
        evaluator=evaluator,
        builds=builds,
        leaderboard=leaderboard,
        near_misses=NearMisses(task=task, run=run, leaderboard=leaderboard, caller=caller),
    )
    confirmation = Confirmation(
        task=task, evaluator=evaluator, leaderboard=leaderboard, monitor=start.monitor
    )
    approval_queue = ApprovalQueue(task=task, run=run, leaderboard=leaderboard)
    promoter = Promoter(
        evaluator=evaluator,
        leaderboard=leaderboard,
        counterexamples=start.counterexamples,
        confirmation=confirmation,
        approval_queue=approval_queue,
    )
    judges = Judges(
        task=task, run=run, roles=roles, briefs=JudgeBriefs(material), caller=caller, leaderboard=leaderboard
    )
    cases = CaseRunner(
        task=task,
        mode=mode,
        run=run,
        evaluator=evaluator,
        generators=generators,
        leaderboard=leaderboard,
        monitor=start.monitor,
    )
    await cases.drop_stale_cases()
    precedence = Precedence()
    loop = ResearchLoop(
        task=task,
        run=run,
        leaderboard=leaderboard,
        selector=selector,
        proposer=proposer,
        evaluator=evaluator,
        confirmation=confirmation,
        judges=judges,
        cases=cases,
        costly_steps=costly_steps,
        promoter=promoter,
        authors=authors,
        rebuild_proposer=RebuildProposer(run=run, assignments=assignments, builds=builds),
        precedence=precedence,
        catch_up=CatchUp(task=task, run=run, leaderboard=leaderboard, builds=builds),
    )
    forecaster = CandidateForecaster(
        roles=roles,
        engineers=engineers,
        advisers=advisers,
        assignments=assignments,
        caller=caller,
        gate=run.gate,
    )
    pacer = Pacer(run.gate, run.stop)
    rebuild_lane = None
    if task.keeps_output:
        rebuilds = [record for record in before_resume if record.role == REBUILD]
        rebuild_lane = RebuildLane(
            task=task,
            run=run,
            number=limits.width + 1,
            leaderboard=leaderboard,
            rebuilder=Rebuilder(
                builds=builds,
                leaderboard=leaderboard,
                counterexamples=start.counterexamples,
                records=rebuilds,
            ),
            precedence=precedence,
            pacer=pacer,
            forecast=forecaster.forecast_checks,
            budget=stall_budget,
            records=rebuilds,
        )
    return Lanes(
        run=run,
        width=limits.width,
        lineage=leaderboard.lineage,
        before_resume=before_resume,
        loop=loop,
        engineers=engineers,
        stop_rules=StopRules(
            limits,
            stall=stall,
            seconds_used=seconds_used,
            describe_target_met=leaderboard.describe_target_met,
            is_replaced=engineers.is_replaced,
        ),
        pacer=pacer,
        rebuild_lane=rebuild_lane,
        forecaster=forecaster,
        approval_queue=approval_queue,
        announcer=Announcer(run=run, leaderboard=leaderboard, notices=notices),
    )
