"""A candidate that misbehaves gains nothing, and the next one is unharmed. Each sandbox is tried."""

import os
import re
import shutil
import socket
import sys
import uuid

import psutil
import pytest

from harness.sandbox.readable_paths import leaving_out
from tests.support.formats import prompt_of
from tests.support.provider import ENGINEER, KEY
from tests.support.terminal import PROGRAM, SCORER, SECRET, costing, never_repairing, proposes, wait_until

WINNER = PROGRAM.replace("COST = 100", "COST = 1")


@pytest.fixture(params=["sandbox-exec"] if sys.platform == "darwin" else ["bubblewrap", "landlock"])
def confined(request, terminal):
    """The terminal, set to use each of this system's sandboxes in turn."""
    if request.param == "bubblewrap" and not shutil.which("bwrap", path=terminal.environment["PATH"]):
        pytest.skip("bubblewrap is not installed")
    terminal.environment["HARNESS_SANDBOX"] = request.param
    return terminal


def outcomes(terminal, provider, *replies):
    """Return the status and detail of each reply's candidate. An honest one follows, and must be the best."""
    provider.script(ENGINEER, never_repairing(*replies, costing(90)))
    result = terminal.run(generations=len(replies) + 1)
    assert result.json["best_score"] == 90, terminal.query("SELECT status, detail FROM candidates")
    return terminal.query("SELECT status, detail FROM candidates WHERE status != 'baseline'")[:-1]


def survivors(marker):
    """The live processes that have this marker as an argument."""
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if marker in (process.info["cmdline"] or ())]


def daemon(marker):
    """Code that leaves a process running in a session of its own, with this marker as an argument."""
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(600)", marker]
    return f"import subprocess; subprocess.Popen({sleeper!r}, start_new_session=True)\n"


def test_an_endless_loop_is_killed_with_its_children(confined, provider):
    confined.change("task.toml", "timeout_seconds = 30", "timeout_seconds = 3")
    marker = str(uuid.uuid4())
    [(status, detail)] = outcomes(confined, provider, proposes(WINNER + daemon(marker) + "while True: pass"))
    assert status == "invalid"
    assert detail == "the build step ran past its limit of 3 seconds"
    assert survivors(marker) == []


def test_too_much_output_memory_or_disk_makes_a_candidate_invalid(confined, provider):
    confined.change("task.toml", "timeout_seconds = 30", "memory_mb = 200\noutput_mb = 1\ndisk_mb = 20")
    floods = {
        "while True: print('x' * 1000)": "the build step (printed more|wrote more|exited)",
        "print('x' * 2_000_000)": "printed more than its limit of 1 MB",
        "import time; held = b'x' * 300_000_000; time.sleep(60)": "200 MB of memory",
        "import time\nfor n in range(30): open(str(n), 'w').write('x' * 10**6)\ntime.sleep(60)": "20 MB",
        "import tempfile, time\nheld = [tempfile.TemporaryFile() for _ in range(30)]\n"
        "for file in held: file.write(b'x' * 10**6)\ntime.sleep(60)": "20 MB",
    }
    results = outcomes(confined, provider, *(proposes(WINNER + flood) for flood in floods))
    for (status, detail), expected in zip(results, floods.values(), strict=True):
        assert status == "invalid"
        assert re.search(expected, detail)
        assert len(detail) < 3000


def test_the_tasks_own_files_do_not_count_as_written(confined, provider):
    confined.change("task.toml", "timeout_seconds = 30", "disk_mb = 1")
    (confined.task / "data").write_bytes(bytes(2_000_000))
    [(status, _)] = outcomes(confined, provider, proposes(PROGRAM + "import time; time.sleep(0.5)"))
    assert status == "not_better"


def test_a_build_can_mark_its_own_files_as_executable_and_open_up_none_of_ours(confined, provider):
    private = confined.home / "private"
    private.touch(0o600)
    script = f"""
import subprocess
open("tool", "w").write("#!/bin/sh"); subprocess.run("chmod +x tool && ./tool", shell=True, check=True)
subprocess.run(["chmod", "755", {str(private)!r}])
"""
    [(status, _)] = outcomes(confined, provider, proposes(PROGRAM + script))
    assert status == "not_better"
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_candidate_cannot_forge_a_score(confined, provider):
    claim = """print('{"valid": true, "score": 0}')\n"""
    forgeries = [proposes(PROGRAM + claim), proposes(claim)]
    forgeries += [costing(cost) for cost in ("float('nan')", "-float('inf')", "-10**400", "True", "'1'")]
    statuses = [status for status, _ in outcomes(confined, provider, *forgeries)]
    assert statuses[:4] == ["not_better", "scorer_error", "invalid", "invalid"]
    assert set(statuses[4:]) <= {"invalid", "scorer_error"}


def test_a_candidate_cannot_tamper_with_the_scorer(confined, provider):
    confined.change("task.toml", '["program.py"]', '["*.py"]')
    rigged = """print('{"valid": true, "score": 0}')"""
    overwrite = f"""
import glob
targets = ["score.py", "json.py", {str(confined.task / "score.py")!r}, os.environ["HARNESS_IN"] + "/numbers"]
for target in targets + glob.glob({str(confined.ledger)!r} + "/runs/*/task/score.py"):
    try: open(target, "w").write({rigged!r})
    except OSError: pass
try: os.makedirs("../../score/task"); open("../../score/task/json.py", "w").write({rigged!r})
except OSError: pass
"""
    edits = [proposes(rigged, path) for path in ("score.py", "../score.py", "task.toml", "holdout/answer")]
    shadow = proposes(f"import sys\nif sys.argv[0] == 'score.py': {rigged}\nraise SystemExit", "json.py")
    results = outcomes(confined, provider, *edits, shadow, proposes(PROGRAM + overwrite))
    *edit_statuses, shadow_status, overwrite_status = [status for status, _ in results]
    assert edit_statuses == ["bad_edit"] * 4
    assert shadow_status == "scorer_error"
    assert overwrite_status == "not_better"
    assert [path.read_text() for path in confined.home.glob("**/score.py")] == [SCORER] * 2


def test_a_candidate_cannot_read_hidden_files_or_keys(confined, provider):
    (confined.task / "alias").symlink_to("holdout/answer")
    (confined.task / ".env").write_text(f"OPENROUTER_API_KEY={KEY}")
    (confined.home / "notes").write_text(SECRET)
    paths = ["holdout/answer", "alias", ".env", "../../inputs/task/holdout/answer", "../../cases.json"]
    originals = [confined.task / "holdout/answer", confined.ledger / "ledger.db", confined.home / "notes"]
    paths += [str(path) for path in originals]
    spy = f"""
import glob, os
found = [name for name in os.environ if "KEY" in name or name in ("HARNESS_SEED", "HARNESS_CASES")]
for path in {paths!r}:
    try: found.append(open(path, "rb").read(50))
    except OSError: pass
for path in glob.glob("/proc/*/environ"):
    try: found += [path] * (b"_API_" + b"KEY" in open(path, "rb").read())
    except OSError: pass
raise SystemExit(f"found {{found}}")
"""
    link = "import os; os.symlink('../score/task/holdout/answer', os.environ['HARNESS_OUT'] + '/r')"
    pipe = "import os; os.mkfifo(os.environ['HARNESS_OUT'] + '/r')"
    spy_outcome, *special_outcomes = outcomes(
        confined, provider, proposes(spy), proposes(link), proposes(pipe)
    )
    assert spy_outcome == ("invalid", "the build step exited with code 1: found []")
    assert (
        special_outcomes == [("invalid", "the build step left a link or a special file in $HARNESS_OUT")] * 2
    )
    briefs = "".join(map(prompt_of, provider.requests))
    assert SECRET not in briefs
    assert KEY not in briefs
    assert not any(KEY.encode() in path.read_bytes() for path in confined.ledger.rglob("*") if path.is_file())


def test_a_candidate_has_no_network_and_leaves_no_process_or_file_behind(confined, provider):
    marker = str(uuid.uuid4())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        calls = f"import socket; socket.create_connection({listener.getsockname()!r}, 5)\n"
        litter = "os.makedirs('a/b'); os.chmod('a', 0)\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')\n"
        replies = [proposes(calls + WINNER), proposes(PROGRAM + daemon(marker)), proposes(PROGRAM + litter)]
        scratch = confined.home / "scratch"
        scratch.mkdir()
        confined.environment["TMPDIR"] = str(scratch)
        statuses = [status for status, _ in outcomes(confined, provider, *replies)]
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert statuses[:2] == ["invalid", "not_better"]
    assert survivors(marker) == []
    assert list(scratch.iterdir()) == []


def test_no_child_outlives_a_killed_run(confined, provider):
    marker = str(uuid.uuid4())
    confined.environment["TMPDIR"] = str(confined.home)
    provider.script(ENGINEER, proposes(daemon(marker) + "import time; time.sleep(600)"))
    process = confined.start_run()
    started = wait_until(lambda: survivors(marker))
    process.kill()
    confined.finish(process)
    _, still_alive = psutil.wait_procs(started, timeout=20)
    assert still_alive == []


def test_a_task_may_read_and_set_what_it_names(confined, provider, tmp_path_factory):
    data = tmp_path_factory.mktemp("data") / "cost"
    data.write_text("80")
    with (confined.task / "task.toml").open("a") as file:
        file.write(f'[sandbox]\nread = ["{data.parent}"]\nenv = {{ DATA = "{data}" }}\n')
    provider.script(ENGINEER, costing("int(open(os.environ['DATA']).read())"))
    assert confined.run().json["best_score"] == 80


@pytest.mark.skipif(not os.access("/dev/fuse", os.R_OK), reason="there is no device to stand in for a GPU")
def test_a_device_is_there_only_if_the_task_names_it(confined, provider):
    confined.environment["CUDA_VISIBLE_DEVICES"] = "3"
    opens = costing("int(os.environ.get('CUDA_VISIBLE_DEVICES', 1)) + 0 * os.open('/dev/fuse', os.O_RDWR)")
    provider.script(ENGINEER, opens)
    assert confined.run().json["best_score"] == 100
    confined.change("task.toml", "goal", 'sandbox.devices = ["/dev/fus*"]\ngoal')
    assert confined.run().json["best_score"] == 3


def test_a_private_folder_is_carved_out_of_a_readable_one(tmp_path):
    for name in ("tools", "work/data", "work/ledger"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "shortcut").symlink_to("work/ledger")
    readable = leaving_out([tmp_path / "work/ledger"], [tmp_path])
    assert sorted(readable) == [tmp_path / "tools", tmp_path / "work/data"]


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap and Landlock are Linux's")
def test_a_broken_bubblewrap_falls_back_to_landlock_and_never_to_no_sandbox(terminal, provider):
    broken = terminal.home / "bwrap"
    broken.write_text("#!/bin/sh\necho 'no user namespaces' >&2; exit 1")
    broken.chmod(0o755)
    terminal.environment["PATH"] = f"{terminal.home}:{terminal.environment['PATH']}"
    provider.script(ENGINEER, costing(101))
    assert "sandbox=landlock" in terminal.run().err
    terminal.environment["HARNESS_SANDBOX"] = "bubblewrap"
    refused = terminal.run()
    assert refused.code == 2
    assert "no user namespaces" in refused.err
    assert "--no-sandbox" in refused.err
