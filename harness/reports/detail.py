"""One call, candidate or run, opened."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from harness.errors import ConfigError
from harness.ledger import calls, candidates, runs
from harness.ledger.calls import Call
from harness.ledger.candidates import Candidate
from harness.ledger.reader import LedgerReader
from harness.reports.candidate_detail import dossier_of
from harness.reports.documents import dossier_document, iso_time
from harness.reports.page import Block, Facts, Id, Listing, Note, Section, Table
from harness.reports.phrases import REHEARSAL, describe_moment
from harness.reports.tables import dossier_blocks, exact_dollars
from harness.spend.money import decimal_string
from harness.text import format_score, one_line

_MOST_LISTED = 200
_Opened = tuple[Section, dict[str, Any]]


def open_by_id(reader: LedgerReader, wanted: str) -> _Opened:
    """As a page, and as JSON."""
    if run := runs.find(reader.db, wanted or "?"):
        page, document = _run(reader, run)
    elif candidate := candidates.find(reader.db, wanted):
        page, document = _candidate(reader, candidate)
    elif call := calls.find(reader.db, wanted):
        page, document = _call(reader, call)
    else:
        raise ConfigError(f"no call, candidate or run {wanted!r}; harness show RUN lists a run's")
    run = runs.find(reader.db, document["run_id"])
    rehearsal = run is not None and run.book == "rehearsal"
    return Section(page.title, [*[Note(REHEARSAL, warns=True)] * rehearsal, *page.blocks]), document | {
        "rehearsal": rehearsal
    }


def _run(reader: LedgerReader, run: runs.RunRow) -> _Opened:
    run_id = run.id
    made = candidates.latest_in(reader.db, run_id, _MOST_LISTED)
    paid = calls.under(reader.db, run_id, "", _MOST_LISTED)
    rows = [[Id(c.id), c.status.replace("_", " "), _score(c), one_line(c.idea, 120)] for c in made]
    blocks: list[Block] = [
        Facts([("Stopped", run.stop_reason)] if run.stop_reason else []),
        Note(f"At most the latest {_MOST_LISTED} of each are listed."),
        Table("Candidates", ["Candidate", "Outcome", "Score", "Idea"], rows, ["Score"]),
        _calls_table("Calls", paid),
    ]
    document = {"run_id": run_id, "candidates": [c.id for c in made], "calls": [*map(_call_document, paid)]}
    return Section(f"Run {run_id}: {run.status.replace('_', ' ')}", blocks), document


def _candidate(reader: LedgerReader, candidate: Candidate) -> _Opened:
    dossier = dossier_of(reader, candidate)
    paid = calls.under(reader.db, candidate.run_id, candidate.step, -1)
    cost = sum(call["cost_nanos"] or 0 for call in paid)
    unknown = ", and calls of unknown cost" * any(call["cost_nanos"] is None for call in paid)
    facts = {
        "Score": _score(candidate),
        "Parent": candidate.parent_id,
        "Detail": candidate.detail,
        "Cost": exact_dollars([cost])[0] + unknown,
    }
    blocks = [
        Facts([(k, v) for k, v in facts.items() if v]),
        *dossier_blocks(dossier, every_measurement=True),
        _calls_table("Calls", paid),
    ]
    document = dossier_document(dossier) | {
        "cost_usd": None if unknown else decimal_string(cost),
        "calls": [*map(_call_document, paid)],
    }
    return Section(f"Candidate {candidate.id}: {candidate.status.replace('_', ' ')}", blocks), document


def _call(reader: LedgerReader, call: Call) -> _Opened:
    attempts = calls.under(reader.db, call["run_id"], call["step"], _MOST_LISTED)
    request, reply = (call[part] and call[part].decode(errors="replace") for part in ("request", "reply"))
    tokens = ("unknown" if call[k] is None else f"{call[k]:,}" for k in ("input_tokens", "output_tokens"))
    facts = [
        ("Step", f"{call['step']} of run {call['run_id']}, at {describe_moment(call['at'])}"),
        (
            "Link",
            f"{call['provider']}:{call['model']}, answered by {call['answered_by'] or 'no named model'}",
        ),
        ("Cost", f"{_costs([call])[0]} ({call['basis']})"),
        ("Tokens", "{} in, {} out".format(*tokens)),
        *([("Fault", call["fault"])] if call["fault"] else []),
    ]
    blocks: list[Block] = [Facts(facts), _calls_table("This step's attempts", attempts)]
    if request is None:
        blocks.append(Note("Its prompt and reply have been pruned."))
    else:
        blocks += [Listing("Prompt", _readable(request)), Listing("Raw reply", reply or "There was none.")]
    document = _call_document(call) | {
        "request": request,
        "reply": reply,
        "attempts": [*map(_call_document, attempts)],
    }
    return Section(f"Call {call['id']}: {call['role']}", blocks), document


def _score(candidate: Candidate) -> str:
    return "" if candidate.score is None else format_score(candidate.score)


def _costs(paid: Sequence[Call]) -> list[str]:
    amounts = exact_dollars([call["cost_nanos"] or 0 for call in paid])
    return [
        "unknown" if call["basis"] in ("held", "unmetered") else usd
        for call, usd in zip(paid, amounts, strict=True)
    ]


def _calls_table(title: str, paid: Sequence[Call]) -> Table:
    rows = [
        [
            Id(c["id"]),
            c["role"],
            f"{c['provider']}:{c['model']}",
            str(c["attempt"]),
            cost,
            c["basis"],
            one_line(c["fault"] or "", 120),
        ]
        for c, cost in zip(paid, _costs(paid), strict=True)
    ]
    return Table(
        title, ["Call", "Role", "Link", "Attempt", "Cost", "Basis", "Fault"], rows, ["Attempt", "Cost"]
    )


def _call_document(call: Call) -> dict[str, Any]:
    kept = {k: v for k, v in call.items() if k not in ("request", "reply", "cost_nanos", "reserved_nanos")}
    money = {f"{name}_usd": call[f"{name}_nanos"] for name in ("cost", "reserved")}
    return (
        kept
        | {"at": iso_time(call["at"])}
        | {k: None if v is None else decimal_string(v) for k, v in money.items()}
    )


def _readable(request: str) -> str:
    """Each wire keeps its prompt under other keys, so every text of several lines is spelt out."""

    def parts(name: str, value: object) -> Iterator[str]:
        items = (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        )
        if isinstance(value, str) and "\n" in value:
            yield f"--- {name}\n{value}\n"
        elif not name or (items and "\\n" in json.dumps(value)):
            yield from (part for key, item in items for part in parts(f"{name}.{key}".lstrip("."), item))
        else:
            yield f"{name}: {json.dumps(value, ensure_ascii=False)}"

    with suppress(ValueError, RecursionError):
        return "\n".join(parts("", json.loads(request))) or request
    return request
