"""Checks of a route table's providers: each API's key, and each agent CLI's program and login."""

import shutil
from functools import partial

from harness.adapters.links import CliProvider, Provider
from harness.adapters.protocol import ProbeResult
from harness.adapters.registry import CLIS
from harness.doctor.check import Check
from harness.doctor.probes import Probes
from harness.errors import NotSetUpError
from harness.routing.table import RouteTable
from harness.spend.money import dollars


def check_providers(table: RouteTable, probes: Probes) -> list[Check]:
    checks = [_check_api(api, _credit_of(table, api, probes)) for api in table.providers.values()]
    for provider in table.clis.values():
        checks.append(_check_cli(table, provider, probes))
        if CLIS[provider.api].is_experimental:
            checks.append(_experimental_warning(provider))
    return checks


def _experimental_warning(provider: CliProvider) -> Check:
    return Check(
        section="provider",
        name=provider.name,
        status="warning",
        detail=f"experimental: harness has never been run against the real {provider.api}",
        fix="try it on a small task before you rely on it",
    )


def _credit_of(table: RouteTable, api: Provider, probes: Probes) -> int | None:
    """What the API's key may still spend, if a probe learnt that."""
    results = (result for link, result in probes.items() if table.billed_by(link) == api)
    credits = (result.credit for result in results if isinstance(result, ProbeResult))
    return min((credit for credit in credits if credit is not None), default=None)


def _check_api(api: Provider, credit: int | None) -> Check:
    check = partial(Check, section="provider", name=api.name)
    if api.lacks_key:
        return check(
            status="absent", detail="no key", fix=f"set {api.key_variable}, in your shell or in .env"
        )
    key = api.key_variable if api.key else "no key needed"
    detail = f"{key}, at {api.base_url}"
    if credit is not None:
        detail += f"; the key may spend {dollars(credit)} more"
    return check(status="ok", detail=detail)


def _check_cli(table: RouteTable, provider: CliProvider, probes: Probes) -> Check:
    check = partial(Check, section="provider", name=provider.name)
    path = shutil.which(provider.command)
    if not path:
        return check(status="absent", detail="not installed", fix=CLIS[provider.api].install_advice)

    results = [result for link, result in probes.items() if link.provider == provider.name]
    for result in results:
        if isinstance(result, NotSetUpError):
            problem = str(result).partition(":")[0]
            return check(status="absent", detail=f"{path}, but {problem}", fix=_how_to_pay(table, provider))

    versions = [str(result.version) for result in results if isinstance(result, ProbeResult)]
    billing = f"metered on {provider.upstream}" if provider.upstream else "unmetered, on its own login"
    return check(status="ok", detail=", ".join([*versions[:1], path, billing]))


def _how_to_pay(table: RouteTable, provider: CliProvider) -> str:
    """The fix for an installed CLI that has no API key, or no login."""
    if provider.upstream:
        key_variable = table.providers[provider.upstream].key_variable
        return f"set {key_variable}, or opt in to a subscription as routes/cli.toml does"
    return CLIS[provider.api].login.advice
