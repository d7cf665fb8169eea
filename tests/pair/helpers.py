"""Running pair commands against scripted roles over HTTP. tests/clis does the same with real agents."""

from tests.support.formats import prompt_of
from tests.support.pairing import implemented
from tests.support.provider import envelope

BREAKS_SUM = implemented(("sum.py", "a + b", "a - b"))
MENDS_SUM = implemented(("sum.py", "a - b", "a + b  # kept"))
ADDS_A_FILE = implemented(("new/sub.py", "", "sub = 1\n"))
APPROVES_CODE = envelope("approve", findings=[], next_steps=[])


def script_roles(provider, **replies_by_role):
    """Set the replies of each role's model, which is `acme/ROLE`."""
    for role, replies in replies_by_role.items():
        provider.script(f"acme/{role.replace('_', '-')}", *replies)


def prompts_to(provider, role):
    return [prompt_of(request) for request in provider.sent_to(f"acme/{role}")]


def run_pair(terminal, *arguments):
    """Run a pair command in the repository, with `--json`."""
    return terminal.harness(*arguments, "--routes", terminal.routes, "--json", cwd=terminal.project)


def implement(terminal, *extra):
    return run_pair(terminal, "implement", "--plan", terminal.home / "plan.md", *extra)


def implement_once(terminal, check):
    """Run one round of `implement`, with one check."""
    return implement(terminal, "--check", check, "--rounds", 1)


def entrant_flags(*models):
    return [f"--implementer=openrouter:acme/{model}" for model in models]
