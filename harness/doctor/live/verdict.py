"""Saying, from the live results, whether each role of a research run has a link that works."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from harness.adapters.links import Link
from harness.contracts.contract import Contract
from harness.contracts.envelopes.research import CORE_ROLES
from harness.doctor.check import Check
from harness.doctor.live.result import LiveResult
from harness.errors import BudgetExhaustedError, FailClosedError
from harness.routing.policies import independent
from harness.text import counted


def check_role(contract: Contract[Any], results: Sequence[LiveResult]) -> Check:
    """Name the first of the role's links that worked. Having none is a problem if a run needs the role."""
    check = partial(Check, section="live", name=contract.role)
    own = _usable_results(contract, results)
    if working := [result for result in own if result.works]:
        first = working[0]
        outcome = "answered" if first.status == "answered" else "accepted the request"
        detail = f"{first.request.link} {outcome}; {len(working)} of {counted(len(own), 'link')} passed"
        return check(status="ok", detail=detail)

    untried = [result for result in own if result.status == "not_tried"]
    if untried:
        detail = f"not known to work, as {untried[0].request.link} was not tried"
        fix = untried[0].fix or "run the check again"
    elif own:
        detail = "no link works"
        fix = own[0].fix or "see its links above"
    else:
        detail = f"every link that is set up shares a vendor with the {contract.policy.independent_of}'s"
        fix = "add a link from another vendor"
    if _is_needed(contract, results):
        return check(status="problem", detail=detail, fix=fix)
    return check(status="warning", detail=f"{detail}; a run can do without this role", fix=fix)


def exit_code_for(contracts: Sequence[Contract[Any]], results: Sequence[LiveResult]) -> int:
    """Return 0 if each needed role has a link that worked.

    Otherwise it is the code for failing closed, or for reaching the budget if the cap left a link untried.
    """
    code = 0
    for contract in contracts:
        own = _usable_results(contract, results)
        if not _is_needed(contract, results) or any(result.works for result in own):
            continue
        if any(result.request.call.route.is_engineer for result in own):
            own = _engineers_results(results)
        if all(result.status == "failed" for result in own):
            return FailClosedError.exit_code
        code = BudgetExhaustedError.exit_code
    return code


def _is_needed(contract: Contract[Any], results: Sequence[LiveResult]) -> bool:
    """Whether a run cannot do without the role. One engineer that works is enough."""
    engineers = _engineers_results(results)
    if any(result.request.role == contract.role for result in engineers):
        return not any(result.works for result in engineers)
    return contract.role in CORE_ROLES


def _engineers_results(results: Sequence[LiveResult]) -> list[LiveResult]:
    return [result for result in results if result.request.call.route.is_engineer]


def _usable_results(contract: Contract[Any], results: Sequence[LiveResult]) -> list[LiveResult]:
    """A role's results. A judge's link counts only if it is independent of a likely author."""
    own = [result for result in results if result.request.role == contract.role]
    authors: dict[str, Link] = {}
    for result in results:
        request = result.request
        role = "engineer" if request.call.route.is_engineer else request.role
        if role == contract.policy.independent_of and result.status != "failed":
            authors.setdefault(request.role, request.link)
    return [
        result
        for result in own
        if not authors or any(independent(result.request.link, author) for author in authors.values())
    ]
