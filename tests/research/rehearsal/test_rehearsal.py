"""The default command, with and without a key, and the example that it improves."""

import runpy
from itertools import product

import pytest

from harness.paths import EXAMPLE_TASK, SHIPPED
from harness.routing.table import load_table
from tests.support.provider import KEY, envelope


def is_exact_at_six_bits(circuit):
    """Whether the circuit, rebuilt for p = 59, is right on every input. The simulator is not the scorer's."""
    circuit.write_text(circuit.read_text().replace("N = 32", "N = 6").replace("4294967291", "59"))
    gates = runpy.run_path(circuit)["modular_add"]()
    for a, b in product(range(59), repeat=2):
        wires = a | b << 6
        for *controls, target in gates:
            if all(wires >> control & 1 for control in controls):
                wires ^= 1 << target
        if wires != a | (a + b) % 59 << 6:
            return False
    return True


@pytest.mark.slow
def test_with_no_key_the_example_is_rehearsed_and_truly_improved(terminal, provider):
    del terminal.environment["OPENROUTER_API_KEY"]
    result = terminal.harness("run", "--budget", 200)
    assert result.code == 0
    assert "set OPENROUTER_API_KEY" in result.err
    assert result.out.startswith("REHEARSAL")
    assert provider.requests == []
    assert provider.lookups == []
    report = terminal.harness("report", "--format", "json").json
    assert report["rehearsal"] is True
    assert report["baseline_score"] == 506 * 130
    assert report["best_score"] < report["baseline_score"]
    assert report["outcomes"]["killed"] > 0, "a truncated carry passed random tests, and had to be caught"
    assert terminal.harness("report", "--all", "--format", "json").json["spent_usd"] == "0"
    assert "from a rehearsal" in terminal.harness("export", "--to", "best").out
    assert is_exact_at_six_bits(terminal.home / "best/circuit.py")


def test_with_a_key_the_same_command_takes_the_live_path(terminal, provider):
    routes = load_table(SHIPPED / "routes/default.toml", {}).routes.values()
    models = [link.model for route in routes for link in route.chain if link.provider == "openrouter"]
    for model in models:
        provider.script(model, envelope("abstain"))
    result = terminal.harness("run", "--budget", 200, "--generations", 1, "--json")
    assert result.code == 0
    assert result.json["rehearsal"] is False
    by_role = terminal.query("SELECT role, count(*) FROM candidates WHERE lane GROUP BY 1")
    assert by_role == [("cheap-engineer", 2), ("engineer", 2)]
    assert len(provider.sent_to(models[0])) == 2
    assert provider.keys == {f"Bearer {KEY}"}


def test_a_named_task_or_table_never_falls_into_a_rehearsal(terminal):
    del terminal.environment["OPENROUTER_API_KEY"]
    for arguments in ([terminal.task], [EXAMPLE_TASK], ["--routes", "default"]):
        result = terminal.harness("run", *arguments, "--budget", 200, "--json")
        assert result.code == 2
        assert result.json["rehearsal"] is False
        assert "OPENROUTER_API_KEY is not set" in result.err


def test_any_task_can_be_rehearsed_and_real_runs_do_not_build_on_it(terminal, provider):
    rehearsed = terminal.run("--rehearse", generations=2).json
    assert rehearsed["rehearsal"] is True
    assert provider.requests == []
    assert rehearsed["best_score"] < 100
    assert terminal.run(budget=0).json["baseline_score"] == 100
