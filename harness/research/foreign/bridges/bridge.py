"""Runs another tool's evaluator as that tool would, and writes its result in our form.

It runs in the sandbox, on the task's own Python, so it uses the standard library alone.
"""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import re
import runpy
import subprocess
import sys
from hashlib import sha256
from numbers import Real
from pathlib import Path
from typing import Any

_LACKS_SOMETHING = "No module named|No such file|not found|not installed"


def openevolve(program: str, original: str, thresholds: list[float], features: list[str]) -> dict[str, Any]:
    is_original = sha256(Path(program).read_text(encoding="utf-8-sig").encode()).hexdigest() == original
    evaluator, path = importlib.import_module("evaluator"), os.path.abspath(program)
    staged = bool(thresholds) and hasattr(evaluator, "evaluate_stage1")
    metrics: dict[str, Any] = {}
    artifacts: dict[str, Any] = {}
    fault = None
    for number, name in enumerate([f"evaluate_stage{n}" for n in (1, 2, 3)] if staged else ["evaluate"]):
        if number and not (hasattr(evaluator, name) and _passes(metrics, thresholds[number - 1 : number])):
            break
        result = getattr(evaluator, name)(path)
        result, stages_run = asyncio.run(result) if asyncio.iscoroutine(result) else result, number + 1
        fresh = getattr(result, "metrics", result)
        fault = (
            fault
            or fresh.get("error")
            or fresh.get("timeout")
            or (fresh.get("validity") == 0 and "validity is 0")
        )
        metrics = {**_numbers(metrics), **_numbers(fresh)} if number else dict(fresh)
        artifacts.update(getattr(result, "artifacts", {}))
    counted = [
        v
        for k, v in metrics.items()
        if k not in features and isinstance(v, (int, float)) and not isinstance(v, bool)
    ]
    score = (
        metrics["combined_score"] if "combined_score" in metrics else _mean([v for v in counted if v == v])
    )
    notes = {**({"error": fault} if fault else {}), **artifacts}
    feedback = "\n".join(f"{name}: {text}" for name, text in notes.items())
    # It gives a failure a score, often 0. That stands for a first program that is wrong, and not for one
    # that could not run here.
    excused = is_original and not metrics.get("timeout") and not re.search(_LACKS_SOMETHING, feedback)
    metrics.update({"stages_run": stages_run} if staged else {})
    return {"valid": excused or not fault, "score": float(score), "metrics": metrics, "feedback": feedback}


def _numbers(metrics: dict[str, Any]) -> dict[str, float]:
    return {k: float(v) for k, v in metrics.items() if k != "error" and isinstance(v, (int, float))}


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else 0.0


def _passes(metrics: dict[str, Any], threshold: list[float]) -> bool:
    numbers = _numbers(metrics)
    return (
        bool(threshold and numbers)
        and numbers.get("combined_score", _mean([*numbers.values()])) >= threshold[0]
    )


def shinka(program: str) -> dict[str, Any]:
    results = Path(os.environ["TMPDIR"], "results")
    results.mkdir()
    sys.argv = ["evaluate.py", "--program_path", os.path.abspath(program), "--results_dir", str(results)]
    try:
        runpy.run_path("evaluate.py", run_name="__main__")
    except SystemExit:
        if not (results / "correct.json").exists():
            raise
    verdict, metrics = (json.loads((results / f"{name}.json").read_text()) for name in ("correct", "metrics"))
    return {
        "valid": verdict["correct"] is True,
        "score": metrics.get("combined_score"),
        "metrics": metrics.get("public"),
        "feedback": "\n".join(
            str(part) for part in (verdict.get("error"), metrics.get("text_feedback")) if part
        ),
    }


def benchmark(command: list[str], score_path: str) -> dict[str, Any]:
    # Its own sandbox cannot start inside ours, and it goes without one only if it finds none.
    programs = Path(os.environ["TMPDIR"], "bin")
    programs.mkdir()
    for folder in (Path(os.environ.get("CARGO_HOME", "/"), "bin"), *map(Path, os.get_exec_path())):
        for file in folder.glob("*"):
            if file.name not in ("bwrap", "sandbox-exec") and not (programs / file.name).is_symlink():
                (programs / file.name).symlink_to(file)
    if code := subprocess.run(command, env={**os.environ, "PATH": str(programs)}).returncode:
        sys.exit(code)
    result = json.loads(Path(score_path).read_text())
    return {"valid": True, "score": result["score"], "metrics": result.get("metrics")}


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Real) else str(value)


if __name__ == "__main__":
    out = Path(os.environ["HARNESS_OUT"], "result")
    sys.path[0] = os.getcwd()
    sys.path.append(os.path.dirname(__file__))  # last, so that the real packages are used if they are there
    bridge: Any = {"openevolve": openevolve, "shinka": shinka, "benchmark": benchmark}[sys.argv[1]]
    orders, sys.argv = json.loads(sys.argv[2]), sys.argv[:1]
    out.write_text(json.dumps(bridge(**orders), default=_plain, skipkeys=True))
    os._exit(0)  # an evaluator's time limit may have left a thread running
