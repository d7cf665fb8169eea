"""Runs whose evaluations go to a real Dask scheduler and real workers."""

import json
import random
import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import trustme
from distributed import Client

from tests.cluster.dask import Dask, bytes_received
from tests.research.search.output_task import lowering_by, proposes_build, write_output_task
from tests.support.provider import ENGINEER, FALSIFIER, HeldReply, Raw, envelope
from tests.support.terminal import PROGRAM, costing, never_repairing, processes_with, proposes, wait_until

MARK = "sleep-in-a-build"
SHORT_WORKER_TTL = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "10s"}


@pytest.fixture
def dask(terminal):
    with Dask(terminal.home, workers=2) as cluster:
        yield cluster


def slow_proposal(cost, seconds=3):
    """Return a proposal whose build is slow, and shows among a worker's descendants."""
    command = ["sh", "-c", f"sleep {seconds}; true", MARK]
    return proposes(PROGRAM.replace("100", str(cost)) + f"import subprocess; subprocess.run({command})\n")


def running_builds(worker):
    """Return the processes of a slow build that this worker is running."""
    family = {process.pid for process in psutil.Process(worker.pid).children(recursive=True)}
    return [process for process in processes_with(MARK) if process.pid in family]


def wait_for_log(terminal, text):
    wait_until(lambda: any(text in log.read_text() for log in terminal.ledger.glob("runs/*/log.jsonl")))


def outcomes(terminal, run_id):
    return terminal.query(f"SELECT status, score FROM candidates WHERE run_id = '{run_id}' ORDER BY rowid")


def test_scores_equal_the_local_ones_and_the_sandbox_holds(terminal, provider, dask):
    stolen = f"open({str(terminal.task / 'holdout/answer')!r})\n" + PROGRAM.replace("100", "1")
    replies = (costing(90), costing(95), costing(1, "n"), proposes(stolen), costing(80))
    results = {}
    for ledger, options in (("near", ()), ("far", ("--cluster", dask.address))):
        terminal.environment["HARNESS_LEDGER"] = str(terminal.home / ledger)
        terminal.ledger = terminal.home / ledger
        provider.script(ENGINEER, never_repairing(*replies))
        run_id = terminal.run(*options, generations=len(replies)).json["run_id"]
        results[ledger] = outcomes(terminal, run_id)
    expected = [
        ("baseline", 100),
        ("promoted", 90),
        ("not_better", 95),
        ("invalid", None),
        ("invalid", None),
        ("promoted", 80),
    ]
    assert results["near"] == expected
    assert results["far"] == expected
    with Client(dask.address, set_as_default=False) as client:
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= len(replies)
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "harness" not in json.dumps(list(plugins.values()))


def test_a_worker_gets_the_task_once_needs_no_shared_disk_and_may_join_late(terminal, provider):
    size = 5_000_000
    (terminal.task / "data").write_bytes(random.Random(0).randbytes(size))
    provider.script(ENGINEER, *map(costing, range(101, 109)))
    with Dask(terminal.home, workers=0) as dask:
        running = terminal.start_run("--cluster", dask.address, generations=8)
        wait_for_log(terminal, "waiting for a worker")
        terminal.task.rename(terminal.home / "gone")
        dask.add_workers(1)
        assert terminal.finish(running).json["candidates"] == 8
        assert size < bytes_received(dask.workers[0]) < 2 * size
    assert terminal.fates == ["not_better"] * 8


@pytest.mark.parametrize("early_workers", [0, 1])
def test_the_profiler_that_can_freeze_a_worker_takes_no_sample(terminal, provider, early_workers):
    provider.script(ENGINEER, slow_proposal(101, seconds=1))
    with Dask(terminal.home, workers=early_workers) as dask:
        running = terminal.start_run("--cluster", dask.address)
        if not early_workers:
            wait_for_log(terminal, "waiting for a worker")
            dask.add_workers(1)
        assert terminal.finish(running).code == 0
        with Client(dask.address, set_as_default=False) as client:
            assert client.profile()["count"] == 0


def test_a_frozen_worker_is_given_up_and_its_evaluation_is_run_elsewhere(terminal, provider):
    provider.script(ENGINEER, slow_proposal(90))
    with Dask(terminal.home, workers=2, scheduler_variables=SHORT_WORKER_TTL) as dask:
        running = terminal.start_run("--cluster", dask.address)
        victim = wait_until(lambda: next(filter(running_builds, dask.workers), None))
        victim.send_signal(signal.SIGSTOP)
        result = terminal.finish(running)
    assert result.json["best_score"] == 90
    assert len(provider.requests) == 3
    assert "lost a worker workers=1" in result.err


def test_a_worker_killed_in_an_evaluation_loses_nothing_and_repeats_no_call(terminal, provider, dask):
    provider.script(ENGINEER, slow_proposal(90))
    running = terminal.start_run("--cluster", dask.address)
    victim = wait_until(lambda: next(filter(running_builds, dask.workers), None))
    orphans = running_builds(victim)
    victim.kill()
    result = terminal.finish(running)
    assert result.code == 0
    assert result.json["best_score"] == 90
    assert len(provider.requests) == 3
    assert terminal.spent == provider.bill
    assert not any(process.is_running() for process in orphans)
    assert "lost a worker workers=1" in result.err


@pytest.mark.parametrize("carries_on", ["elsewhere", "here"])
def test_a_lost_scheduler_stops_the_run_resumably(terminal, provider, dask, carries_on):
    provider.script(ENGINEER, slow_proposal(90, seconds=1))
    running = terminal.start_run("--cluster", dask.address)
    wait_until(lambda: any(map(running_builds, dask.workers)))
    dask.scheduler.kill()
    result = terminal.finish(running)
    assert result.code == 4
    assert terminal.fates == ["unfinished"]
    assert f"scheduler was lost; harness resume {result.json['run_id']}" in result.json["error"]
    assert "Traceback" not in result.err
    with Dask(terminal.home / "second", workers=1) as second:
        resumed = terminal.resume("--cluster", second.address if carries_on == "elsewhere" else "none")
    assert resumed.json["best_score"] == 90
    assert len(provider.requests) == 3
    assert terminal.spent == provider.bill


def test_a_task_goes_only_to_workers_with_its_resources(terminal, provider, dask):
    terminal.change("task.toml", "goal", "resources = { GPU = 1 }\ngoal")
    provider.script(ENGINEER, costing(90))
    waiting = terminal.start_run("--cluster", dask.address)
    wait_for_log(terminal, "GPU")
    waiting.send_signal(signal.SIGINT)
    assert terminal.finish(waiting).code == 130
    assert provider.requests == []
    dask.add_workers(1, "--resources", "GPU=1", "--name", "big")
    assert terminal.resume().json["best_score"] == 90
    with Client(dask.address, set_as_default=False) as client:
        done = client.run(lambda dask_worker: (dask_worker.name, dask_worker.state.executed_count))
    assert [name for name, count in done.values() if count] == ["big"]


def test_tls_settings_are_passed_through(terminal, provider):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(terminal.home / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(terminal.home / "both.pem")
    prefix = "DASK_DISTRIBUTED__COMM__TLS__"
    variables = {
        f"{prefix}{who}__CERT": str(terminal.home / "both.pem") for who in ("SCHEDULER", "WORKER", "CLIENT")
    }
    variables[f"{prefix}CA_FILE"] = str(terminal.home / "ca.pem")
    provider.script(ENGINEER, costing(90))
    with Dask(terminal.home, workers=1, variables=variables) as dask:
        assert dask.address.startswith("tls://")
        assert terminal.run("--cluster", dask.address).code == 2
        assert provider.requests == []
        assert "write tls://" in terminal.run("--cluster", dask.address.removeprefix("tls://")).err
        terminal.environment |= variables
        assert terminal.run("--cluster", dask.address).json["best_score"] == 90


def test_what_a_worker_lacks_or_an_address_with_nothing_there_is_named_and_costs_nothing(
    terminal, provider, dask, dead_url
):
    result = terminal.run("--cluster", dead_url.replace("http", "tcp").removesuffix("/v1"))
    assert result.code == 2
    assert "cannot reach a Dask scheduler" in result.err
    assert "object at" not in result.err
    terminal.change("task.toml", "goal", 'python = "/no/python"\ngoal')
    result = terminal.run("--cluster", dask.address)
    assert result.code == 2
    assert provider.requests == []
    assert re.search("the worker .* was not found", result.err)
    assert "failed closed\nStopped" in terminal.harness("show", result.json["run_id"]).out


def test_a_task_whose_own_program_fails_is_bad_input_as_it_is_here(terminal, provider, dask):
    terminal.change("program.py", "n + n", "n")
    for result in (terminal.run(), terminal.run("--cluster", dask.address)):
        assert result.code == 2
        assert "own program has no valid score" in result.err
        assert provider.requests == []


def test_each_measurement_names_its_worker_and_that_workers_sandbox(terminal, provider):
    provider.script(ENGINEER, costing(90))
    with Dask(terminal.home, workers=0) as dask:
        dask.add_workers(1, "--name", "far", variables={"HARNESS_SANDBOX": "landlock"})
        best = terminal.run("--cluster", dask.address).json["best_candidate"]
    report = terminal.harness("report", "--json").json
    places = [measurement["worker"] for measurement in report["promotions"][0]["measurements"]]
    assert report["cluster"] == dask.address
    assert places == [{"name": "far", "sandbox": "landlock"}] * 3
    assert "far, in landlock" in terminal.harness("show", best).out
    assert dask.address not in terminal.harness("report", "--json", "--public").out


@pytest.mark.parametrize("role", [ENGINEER, FALSIFIER])
def test_a_worker_that_breaks_after_it_has_worked_stops_the_run_and_condemns_nobody(terminal, provider, role):
    data = terminal.home / "data"
    data.mkdir()
    (data / "needed").touch()
    terminal.change("task.toml", "[inputs]", f'[sandbox]\nread = ["{data}"]\n[inputs]')
    terminal.change("score.py", "valid = ", f"valid = os.path.exists('{data}/needed') and ")
    replies = map(costing, range(1, 100)) if role == ENGINEER else iter([envelope("kill", cases=["7"])])

    def breaking(_):
        (data / "needed").unlink(missing_ok=True)
        return next(replies)

    provider.script(ENGINEER, costing(90))
    provider.script(role, breaking)
    with Dask(terminal.home, workers=1) as dask:
        result = terminal.run("--cluster", dask.address, "--patience", 50, generations=50)
        assert result.code == 4
        assert terminal.fates == ["unfinished"]
        assert terminal.resume().code == 4
    assert "own program has no valid score there" in result.err
    assert terminal.query("SELECT * FROM counterexamples") == []


def test_a_worker_that_cannot_run_the_task_condemns_no_candidate(terminal, provider):
    lacking = terminal.home / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", terminal.home / "venv"], check=True)
    terminal.change("task.toml", '"-S", "score.py"', '"score.py"')
    terminal.change("score.py", "import json", "import psutil, json")
    held = HeldReply(costing(90))
    provider.script(ENGINEER, held)
    with Dask(terminal.home, workers=1) as dask:
        running = terminal.start_run("--cluster", dask.address)
        assert held.arrived.wait(60)
        dask.add_workers(1, "--name", "odd", variables={"HARNESS_PYTHON": str(lacking)})
        dask.workers[0].kill()
        held.release.set()
        result = terminal.finish(running)
    assert result.code == 4
    assert terminal.fates == ["unfinished"]
    assert re.search("(?s)the worker odd: .*psutil", result.err)
    assert terminal.resume("--cluster", "none").json["best_score"] == 90
    assert len(provider.requests) == 3


def test_a_port_that_says_nothing_is_given_up_and_that_run_is_not_the_one_resumed(terminal, provider):
    provider.script(ENGINEER, Raw(404), costing(90))
    stopped = terminal.run().json["run_id"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = terminal.run("--cluster", f"127.0.0.1:{silent.getsockname()[1]}")
    assert result.code == 2
    assert "cannot reach" in result.err
    assert "Warning" not in result.err
    assert terminal.resume().json["run_id"] == stopped


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tpc://127.0.0.1:8786", "tcp://127.0.0.1:87860"])
def test_what_is_no_address_is_refused_before_there_is_a_run_or_a_schedule(terminal, address):
    terminal.write_keys()
    for result in (
        terminal.run("--cluster", address),
        terminal.harness(*terminal.schedule("install", "--print", "--cluster", address)),
    ):
        assert result.code == 2
        assert "is not a scheduler's address" in result.err
    assert not terminal.ledger.exists()


def test_an_output_is_built_on_a_worker_from_its_parents(terminal, provider, dask):
    write_output_task(terminal, lowering_by(1))
    provider.script(ENGINEER, proposes_build(lowering_by(10)), proposes_build(lowering_by(20)))
    run_id = terminal.run("--cluster", dask.address, generations=2).json["run_id"]
    assert outcomes(terminal, run_id) == [("baseline", 100), ("promoted", 90), ("promoted", 70)]
