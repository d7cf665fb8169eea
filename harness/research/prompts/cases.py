"""What the judges are told of test cases: those passed already, how to offer more, and what came of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from harness.ledger.case_reports import CaseReport
from harness.research.evaluation import case_generator
from harness.research.prompts.rendering import render_prompt
from harness.text import clip

_SHOWN_COUNTEREXAMPLES = 16
_SHOWN_GENERATED = 5
_CASE_LIMIT = 200
_GENERATOR_LIMIT = 2000


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """The cases that a candidate has passed before its falsifier is asked."""

    kept: CaseReport
    counterexamples: Sequence[str]
    generators: Sequence[str]
    """The latest of those that printed kept cases."""


def describe_coverage(coverage: Coverage) -> str:
    """The part of both judges' briefs that says what has been tested. Empty if nothing has."""
    return render_prompt(
        "cases/coverage.j2",
        kept=coverage.kept,
        kept_examples=_as_listed(coverage.kept.passed),
        counterexamples=_as_listed(coverage.counterexamples[-_SHOWN_COUNTEREXAMPLES:]),
        generators=[clip(source, _GENERATOR_LIMIT) for source in coverage.generators if source],
    )


def ask_for_cases() -> str:
    """The end of the falsifier's brief, for a task that takes cases."""
    return render_prompt(
        "cases/request.j2",
        max_cases=f"{case_generator.MAX_CASES:,}",
        max_megabytes=case_generator.MAX_BYTES >> 20,
        seconds=case_generator.LIMITS.timeout_seconds,
    )


def describe_outcomes(reports: Sequence[CaseReport]) -> str:
    """Tell the reviewer what came of the falsifier's cases."""
    by_source = {report.source: report for report in reports}
    written = by_source.get("written", CaseReport(source="written"))
    generated = by_source.get("generated")
    return render_prompt(
        "cases/outcomes.j2",
        written=written,
        passed_cases=json.dumps(written.passed) if written.passed else None,
        unusable_cases=json.dumps(written.unusable) if written.unusable else None,
        generated=generated,
        generated_passed=generated and _as_listed(generated.passed[:_SHOWN_GENERATED]),
        generated_unusable=generated and _as_listed(generated.unusable[:_SHOWN_GENERATED]),
    )


def _as_listed(cases: Sequence[str]) -> str:
    """Write cases as a JSON list, with long ones cut short. Empty if there are none."""
    return json.dumps([clip(case, _CASE_LIMIT) for case in cases], ensure_ascii=False) if cases else ""
