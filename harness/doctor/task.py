"""Scoring a task's baseline, and estimating what a generation would cost."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.adapters.protocol import LinkAdapter, ProbeResult
from harness.contracts.brief import Brief
from harness.contracts.contract import Contract
from harness.doctor.checks import Check
from harness.errors import ConfigError, LinkError
from harness.ledger.candidates import Candidate
from harness.research.evaluation.evaluator import Evaluator
from harness.research.evaluation.pipeline import EvaluationPipeline
from harness.research.evaluation.preflight import check_reach, require_valid_start
from harness.research.evaluation.scored_candidate import ScoredCandidate
from harness.research.prompts.briefs import Assignment, Briefs
from harness.research.roles import Roles, idle_roles, load_roles
from harness.research.task.model import Task
from harness.research.task.toolchain import find_toolchain
from harness.routing.call import CallState
from harness.routing.connect import open_adapters, probe
from harness.routing.table import RouteTable
from harness.sandbox.sandbox import choose_sandbox
from harness.spend.money import dollars, nanos
from harness.text import both_ends, counted, format_score
from harness.workspace.host import SandboxHost
from harness.workspace.snapshot import describe_left_out

_LIKELY_SHARE_OF_OUTPUT = 4


async def examine_task(task: Task, table: RouteTable, ledger: Path, width: int) -> list[Check]:
    roles = load_roles(task.folder, table)
    program = task.program
    checks = [Check("task", "files", "ok", f"{len(program):,} editable, {len(task.hidden):,} hidden")]
    checks += [Check("task", "role", "warning", text) for text in idle_roles(task.folder, table, roles)]
    if task.left_out:
        fix = "if one is no secret, name it with --include"
        checks.append(Check("task", "left out", "warning", describe_left_out(task.left_out), fix))
    if task.origin:
        checks.append(
            Check("task", "format", "warning", f"{task.origin.tool}'s, so the score is less protected")
        )
    try:
        toolchain = find_toolchain(task, ledger)
        steps = EvaluationPipeline(task, toolchain, await choose_sandbox(toolchain.readable))
        evaluator = Evaluator(task, steps.measure, None)
        started = time.monotonic()
        found = await evaluator.estimate("baseline", program, [])
        seconds = time.monotonic() - started
        require_valid_start(task, found, steps.sandbox.name)
        doubt = await check_reach(task, found, [], evaluator)
    except ConfigError as error:
        return [*checks, Check("task", "baseline", "problem", both_ends(str(error), 1000))]
    noise = f"noisy, with a standard error of {found.error:.2g}" if found.error else "the same each time"
    took = f"{found.repeats} measurements took {seconds:.1f} s"
    checks.append(Check("task", "baseline", "ok", f"{format_score(found.score or 0)}; {noise}; {took}"))
    if doubt:
        checks.append(Check("task", "edits", "warning", doubt))
    if found.mean_of:
        checks.append(Check("task", "score", "warning", f"it is the mean of {', '.join(found.mean_of)}"))
    entry = ScoredCandidate(Candidate("", "", ""), program, found)
    choice = Assignment(parent_id="", leader_id="", baseline_id="")
    brief = Briefs(task, toolchain).for_proposer(choice, entry, entry, entry)
    async with open_adapters(table, SandboxHost([ledger])) as adapters:
        costs = {c.role: await _cost_of_call(table, adapters, c, brief) for c in roles.taking_part}
    return [*checks, _generation(roles, {role: cost for role, cost in costs.items() if cost}, width)]


async def _cost_of_call(
    table: RouteTable, adapters: Mapping[str, LinkAdapter], contract: Contract[Any], brief: Brief
) -> tuple[int, int] | None:
    """Likely and reserved, on its first link that works. None if there is none, or if that is unmetered."""
    route = table.routes[contract.role]
    query = CallState(contract=contract, route=route, brief=brief, step="").request
    for link in route.chain:
        if isinstance(facts := await probe(adapters[link.provider], link), ProbeResult):
            if not facts.rates:
                return None
            written = query.max_output_tokens // _LIKELY_SHARE_OF_OUTPUT
            likely = nanos(query.likely_prompt_tokens * facts.rates.input + written * facts.rates.output)
            with suppress(LinkError):
                return likely, await adapters[link.provider].quote(link, query)
    return None


def _generation(roles: Roles, costs: Mapping[str, tuple[int, int]], width: int) -> Check:
    if unpriced := [contract.role for contract in roles.core if contract.role not in costs]:
        detail = f"its cost is unknown, as no metered link works for the {' or the '.join(unpriced)}"
        return Check("task", "generation", "warning", detail)
    advice = sum(costs[a.role][0] // a.policy.every for a in roles.advisers if a.role in costs)
    judging = costs["falsifier"][0] + costs["reviewer"][0]
    detail = (
        f"about {dollars(width * costs['engineer'][0] + advice)} for {counted(width, 'lane')}, and "
        f"{dollars(judging)} to judge each gain, if replies use a quarter of their limit; "
        f"the largest reservation is {dollars(max(reserved for _, reserved in costs.values()))}"
    )
    return Check("task", "generation", "ok", detail)
