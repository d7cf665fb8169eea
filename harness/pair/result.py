"""What a command on a repository prints when it ends."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.ledger import calls
from harness.ledger.reader import reading
from harness.pair.run import PairResult
from harness.reports.page import Block, Facts, Listing, Section, Table
from harness.reports.phrases import describe_bill
from harness.spend.money import decimal_string
from harness.text import one_line
from harness.workspace.copy import describe_not_taken
from harness.workspace.snapshot import describe_left_out

_Result = dict[str, Any]
_POINTS = {"open_questions": "Open questions", "residual_risks": "Residual risks", "next_steps": "Next steps"}


def closing_document(done: PairResult, ledger: Path) -> _Result:
    summary = done.outcome.summary
    stop = done.outcome.stop
    return {
        "run_id": summary.run.id,
        "status": summary.run.status,
        "verdict": None,
        **done.result,
        "budget_usd": decimal_string(summary.cap.limit),
        "spent_usd": decimal_string(summary.cap.spent),
        "calls": _calls(ledger, summary.run.id),
        "error": str(stop) if stop else None,
    }


def closing_page(done: PairResult, document: _Result) -> Section:
    summary = done.outcome.summary
    review = document.get("review") or {}
    facts = [
        ("Verdict", str(document["verdict"] or "none").replace("_", " ")),
        ("Summary", review.get("summary") or review.get("why")),
        ("Changed", ", ".join(document.get("changed", ()))),
        ("Not taken", describe_not_taken(document.get("not_taken", {}))),
        ("Not reviewed", ", ".join(document.get("not_reviewed", ()))),
        ("Left out", describe_left_out(document.get("left_out", {}))),
        *(("Check", _describe_check(check)) for check in document.get("checks", ())),
        *(("Deviation", text) for text in (document.get("claim") or {}).get("deviations", ())),
        ("Money", describe_bill(summary)),
        *(("Effort", f"{f.link}: {f.latest}") for f in summary.failures if f.kind == "no_effort"),
        *(("Next", text) for text in _next(document)),
    ]
    blocks: list[Block] = [Facts([(name, text) for name, text in facts if text])]
    blocks += (
        [Listing(f"The plan, in the slot {document['slot']}", document["plan"])] if "plan" in document else []
    )
    blocks += [
        _findings(review),
        *(Listing(title, "\n".join(f"- {p}" for p in review.get(key, ()))) for key, title in _POINTS.items()),
    ]
    rows = [
        [str(e["place"] or "out"), e["label"], e["link"], _describe_change(e), e["reason"] or ""]
        for e in document.get("entries", ())
    ]
    blocks.append(Table("Entries", ["Place", "Entry", "Implementer", "Changed", "Why"], rows))
    numbers = ["Seconds", "Tokens in/out", "Cost"]
    blocks.append(
        Table("Calls", ["Role", "Model", "Brief", *numbers], [*map(_call_row, document["calls"])], numbers)
    )
    return Section(f"Run {summary.run.id}: {summary.run.status.replace('_', ' ')}", blocks)


def _calls(ledger: Path, run_id: str) -> list[_Result]:
    """One for each step, with all its attempts and requests."""
    steps: dict[str, list[calls.Call]] = {}
    with reading(ledger) as reader:
        for request in calls.under(reader.db, run_id, "", -1):
            steps.setdefault(request["step"], []).append(request)
        answers = {step: json.loads(calls.result_of(reader.db, run_id, step) or "{}") for step in steps}
    return [_call(step, requests, answers[step]) for step, requests in steps.items()]


def _call(step: str, requests: list[calls.Call], answer: _Result) -> _Result:
    sent = [request for request in requests if request["basis"] != "released"]
    known = bool(sent) and all(request["input_tokens"] is not None for request in sent)
    costs = [request["cost_nanos"] for request in requests]
    return {
        "step": step,
        "role": requests[0]["role"],
        "provider": requests[-1]["provider"],
        "model": answer.get("model"),
        "answered": bool(answer),
        "continued": answer.get("continued", False),
        "seconds": round(max(r["at"] + (r["seconds"] or 0) for r in requests) - requests[0]["at"], 1),
        "usage": {k: sum(r[k] for r in sent) for k in ("input_tokens", "output_tokens")} if known else None,
        "cost_usd": None if None in costs else decimal_string(sum(costs)),
    }


def _call_row(call: _Result) -> list[str]:
    return [
        call["role"],
        f"{call['provider']}:{call['model'] or 'unknown'}" if call["answered"] else "no answer",
        "continued" if call["continued"] else "afresh",
        f"{call['seconds']:,.1f}",
        "{input_tokens:,}/{output_tokens:,}".format(**call["usage"]) if call["usage"] else "unavailable",
        "unmetered" if call["cost_usd"] is None else f"${call['cost_usd']}",
    ]


def _describe_change(entry: _Result) -> str:
    dropped = describe_not_taken(entry["not_taken"])
    return ", ".join(entry["changed"]) + f"\nNot taken: {dropped}" * bool(dropped)


def _describe_check(check: _Result) -> str:
    outcome = check["fault"] or "passed"
    if check.get("excused"):
        outcome += f", but only in tests that failed before: {one_line(', '.join(check['tests']['failed']))}"
    elif check.get("why_not_excused"):
        outcome += f"; it failed before too, but {check['why_not_excused']}"
    return f"{check['command']}: {outcome}"


def _findings(review: _Result) -> Table:
    rows = []
    for found in (*review.get("findings", ()), *review.get("fixes", ())):
        lines = "-".join(
            dict.fromkeys(str(found[k]) for k in ("line", "line_start", "line_end") if k in found)
        )
        weight = [found.get("severity"), f"{found['confidence']:.0%} sure" if "confidence" in found else None]
        where = [f"{found['file']}:{lines}" if "file" in found else None, *weight]
        rows.append(
            [
                "\n".join(filter(None, where)),
                found["problem"],
                found.get("recommendation") or found["correction"],
            ]
        )
    return Table("Findings", ["", "Problem", "Remedy"], rows)


def _next(document: _Result) -> Iterator[str]:
    run_id = document["run_id"]
    if document.get("changed") == []:
        yield "no file was changed"
    elif document.get("applied"):
        yield f"the change is in your files, uncommitted; harness apply {run_id} --undo takes it out"
    elif "winner" in document:
        yield f"harness apply {run_id} [ENTRY] puts {document['winner']}, or another, into your files"
    elif "tree" in document:
        yield f"it is in {document['tree']}; harness apply {run_id} puts it into your files"
    elif document.get("claim") and document["changed"]:
        yield f"harness apply {run_id} puts it into your files as it stands"
    elif document["verdict"] == "approve" and "plan" in document:
        yield f"harness implement --slot {document['slot']}"
    if document["status"] != "completed":
        yield f"harness jobs resume {run_id} carries on, with more --rounds or --budget if need be"
