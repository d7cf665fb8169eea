import pytest

from harness.contracts.envelopes.pair import PAIR_ENVELOPES
from tests.pair.helpers import ADDS_A_FILE, script_roles
from tests.support.pairing import a_plan, judged, make_repository, plan_review


@pytest.fixture
def repository(terminal, provider):
    """A repository, a `plan.md`, and a model for each role. By default the roles agree at the first try."""
    make_repository(terminal)
    routes = [f'[routes.{role}]\nchain = ["openrouter:acme/{role}"]\n' for role in PAIR_ENVELOPES]
    terminal.routes.write_text("".join(routes))
    script_roles(
        provider,
        planner=[a_plan()],
        plan_reviewer=[plan_review()],
        implementer=[ADDS_A_FILE],
        implementation_reviewer=[judged()],
    )
    (terminal.home / "plan.md").write_text("Add sub.")
