"""The test cases that were run on a candidate, with their outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from harness.ledger import steps
from harness.ledger.candidates import Candidate
from harness.ledger.case_reports import MAX_LISTED, CaseReport, CaseSource
from harness.ledger.reader import LedgerReader
from harness.ledger.steps import StoredAnswer

_EXAMPLES = 8

CaseOutcome = Literal["counterexample", "unusable", "passed", "no result"]
"""A case is unusable if the parent fails it too. It has no result if it was not run alone, or long ago."""


@dataclass(frozen=True)
class CaseRow:
    """One case, and what came of it."""

    text: str
    outcome: CaseOutcome


@dataclass(frozen=True, kw_only=True)
class CaseSet:
    """The cases from one source."""

    source: CaseSource
    summary: str
    """How many had each outcome, in words."""
    count: int
    passed_count: int | None
    """None if no outcome is stored."""
    listed: list[CaseRow]
    """Every case that failed, and then the first few of the others."""
    generator: str = ""
    """The program that printed them."""
    seed: int | None = None
    fault: str = ""
    """What went wrong with the generator, worded to follow "the generator"."""


def read_case_sets(
    reader: LedgerReader, candidate: Candidate, answers: Mapping[str, StoredAnswer]
) -> list[CaseSet]:
    """List a candidate's sets of cases, in the order in which they were run. `answers` is by role."""
    attack = answers["falsifier"].envelope if "falsifier" in answers else steps.StoredEnvelope()
    written = list(dict.fromkeys(attack.cases))
    reports = steps.case_reports_below(reader.db, candidate.run_id, candidate.step)
    sets = [_as_set(report, written, attack.generator) for report in reports if report.count or report.fault]
    if written and all(each.source != "written" for each in sets):
        listed = [CaseRow(text, "no result") for text in written[:MAX_LISTED]]
        summary = "no outcome is stored"
        sets.append(
            CaseSet(source="written", summary=summary, count=len(written), passed_count=None, listed=listed)
        )
    return sets


def _as_set(report: CaseReport, written: list[str], generator: str) -> CaseSet:
    passed = report.passed if report.source == "written" else report.passed[:_EXAMPLES]
    listed = [
        *(CaseRow(text, "counterexample") for text in report.fatal),
        *(CaseRow(text, "unusable") for text in report.unusable),
        *(CaseRow(text, "passed") for text in passed),
    ]
    if report.source == "written" and len(written) <= MAX_LISTED:
        known = {row.text for row in listed}
        listed += [CaseRow(text, "no result") for text in written if text not in known]
    return CaseSet(
        source=report.source,
        summary=report.summary,
        count=report.count,
        passed_count=report.passed_count,
        listed=listed,
        generator=generator if report.source == "generated" else "",
        seed=report.seed,
        fault=report.fault,
    )
