"""Carrying out an errand, and saying who did it."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from harness.contracts.brief import Brief
from harness.contracts.envelopes.base import Prose
from harness.delegate.images import check_destination, save_image
from harness.delegate.result import Result
from harness.delegate.task import DelegatedTask
from harness.errors import ConfigError, NotSetUpError
from harness.events.stream import emit
from harness.events.types import PhaseStarted
from harness.ledger.runs import NewRun
from harness.reports.phrases import describe_bill
from harness.reports.summary import RunSummary
from harness.routing.call import RoleAnswer, mode_of
from harness.routing.connect import connect
from harness.runtime.context import RunContext
from harness.runtime.workflow import run_workflow
from harness.sandbox.sandbox import NO_SANDBOX
from harness.spend.money import decimal_string
from harness.text import one_line
from harness.workspace.copy import describe_not_taken
from harness.workspace.host import SandboxHost
from harness.workspace.snapshot import SecretFilter


@dataclass(frozen=True)
class Delegated:
    result: Result
    notes: list[str]
    exit_code: int


async def run_errand(
    errand: DelegatedTask,
    brief: Brief,
    budget: int,
    ledger_folder: Path,
    sandboxed: bool,
    image_file: Path | None,
    secrets: SecretFilter,
) -> Delegated:
    contract = errand.contract
    started = time.monotonic()
    if makes_image := contract.policy.output == "image":
        check_destination(image_file)
    elif image_file:
        raise ConfigError(f"--to names an image's file, and {contract.role} gives text")
    if brief.attachments and all(link.provider in errand.table.clis for link in errand.chain):
        raise ConfigError(
            f"an agent CLI takes only text, and {contract.role} has no other link in this table"
        )

    async def work(run: RunContext) -> tuple[RoleAnswer[Prose], str]:
        emit(PhaseStarted(phase=contract.role))
        host = SandboxHost([ledger_folder], None if sandboxed else NO_SANDBOX, secrets)
        async with connect(run, errand.table, host) as dispatcher:
            answer = await dispatcher.ask(contract, brief, contract.role)
        if makes_image:
            return answer, str(save_image(answer.envelope, image_file, run.id))
        return answer, answer.envelope.text

    new_run = NewRun("delegate", contract.role, budget, settings={} if sandboxed else {"sandbox": "none"})
    outcome = await run_workflow(ledger_folder, new_run, work)
    answer, text = outcome.result or (None, "")
    summary = outcome.summary
    stop = outcome.stop
    if text and stop and stop.exit_code != 4:  # the answer was whole before the gate closed
        stop = None
    failed = {failure.link for failure in summary.failures if failure.kind != NotSetUpError.kind}
    tried = [link for link in errand.chain if str(link) in failed]
    last = answer.link if answer else [errand.chain[0], *tried][-1]
    fell_back = last != errand.chain[0]
    result = Result(
        success=stop is None,
        executor=last.provider,
        model=answer.model if answer else None,
        task=contract.role,
        duration_seconds=round(time.monotonic() - started, 3),
        text=text,
        escalated_from=str(errand.passed_over or errand.chain[0])
        if errand.passed_over or fell_back
        else None,
        fallback_used=fell_back,
        error=str(stop) if stop else None,
    )
    return Delegated(
        _with_bill(result, summary), _notes(errand, answer, summary), stop.exit_code if stop else 0
    )


def _with_bill(result: Result, summary: RunSummary) -> Result:
    rows = [*summary.spend, *summary.unmetered]
    usage = {key: sum(getattr(row, key) or 0 for row in rows) for key in ("input_tokens", "output_tokens")}
    cost = None if summary.unmetered else decimal_string(summary.cap.spent)
    return replace(result, usage=usage if any(usage.values()) else None, cost_usd=cost)


def _notes(errand: DelegatedTask, answer: RoleAnswer[Prose] | None, summary: RunSummary) -> list[str]:
    notes = []
    first = errand.chain[0]
    role = errand.contract.role
    if errand.passed_over:
        notes.append(f"{errand.passed_over.provider} is running this command, so it was passed over")
    if answer is None:
        wrote = mode_of(errand.contract, errand.table.routes[role]) == "write" and (
            summary.spend or summary.unmetered
        )
        notes += ["files in this folder may have been changed"] if wrote else []
        return [*notes, f"{describe_bill(summary)} (run {summary.run.id})"]
    if answer.link != first:
        cause = next((failure.latest for failure in summary.failures if failure.link == str(first)), "")
        notes.append(f"fell back from {first}: {cause}")
        if first.provider in errand.table.clis and answer.link.provider not in errand.table.clis:
            notes.append(f"{answer.link} has no tools, so it saw only the prompt and each --file")
    if any("truncated" in failure.latest for failure in summary.failures if failure.link == str(answer.link)):
        notes.append("its first answer passed max_output_tokens, so it was asked for this shorter one")
    if mode_of(errand.contract, errand.table.routes[role]) == "write":
        notes.append(f"changed: {one_line(', '.join(answer.changed), 2000) or 'nothing'}")
    if answer.not_taken:
        notes.append(f"not taken from its copy: {describe_not_taken(answer.not_taken)}")
    model = "" if answer.model == answer.link.model else f" as {answer.model}"
    if answer.model is None:
        model = ", without naming its model"
    return [*notes, f"{answer.link} answered{model}; {describe_bill(summary)} (run {summary.run.id})"]
