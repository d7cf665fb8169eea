"""Another tool's task, as the task.toml that it amounts to.

Their evaluators run the candidate themselves, so the whole of one is our build step.
"""

import ast
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ValidationError

from harness.adapters.exchange import dig, text_at
from harness.config import problems, read_text
from harness.errors import ConfigError
from harness.files import File
from harness.text import say

BRIDGES = Path(__file__).with_name("bridges")
_RUN_BRIDGE = (
    "import os, runpy; runpy.run_path(os.environ['HARNESS_BRIDGES'] + '/bridge.py', run_name='__main__')"
)
_PLAIN_GOAL = "Raise the combined_score that {} gives to {}."
_SHINKAS_PROMPT = "task_sys_msg"
_A_WRITTEN_KEY = re.compile(rb"(?i)(api_key[\"']?\s*:\s*[\"']?)[\w.-]{12,}")


@dataclass(frozen=True)
class Origin:
    tool: str
    source: Path
    evaluator: str
    products: Sequence[str]
    """The files and folders that that tool's runs have left, by their path in the task."""
    candidate_apart: bool = False
    """Whether the build runs on the original files, and finds the candidate's in $HARNESS_CANDIDATE."""


_Reading = tuple[dict[str, Any], Origin]


def _read_openevolve(folder: Path) -> _Reading:
    program, configs = _only(folder, "initial_program.*"), sorted(folder.glob("config*.y*ml"))
    config = _load_yaml(configs[0]) if configs else {}
    thresholds = dig(config, "evaluator", "cascade_thresholds")
    thresholds = [0.5, 0.75, 0.9] if thresholds is None else thresholds
    orders = {
        "program": program,
        "original": sha256(read_text(folder / program).encode()).hexdigest(),
        "thresholds": [] if dig(config, "evaluator", "cascade_evaluation") is False else thresholds,
        "features": dig(config, "database", "feature_dimensions") or [],
    }
    seconds = dig(config, "evaluator", "timeout") or 300
    prompt = text_at(config, "prompt", "system_message")
    # Its timeout is for each of up to three stages.
    written = _task(folder, "openevolve", orders, seconds * 3 if type(seconds) in (int, float) else seconds)
    written |= {"goal": f"{prompt}\n\n{_PLAIN_GOAL.format('evaluator.py', program)}", "editable": [program]}
    return written, Origin("OpenEvolve", [*configs, folder][0], "evaluator.py", ["openevolve_output"])


def _read_shinka(folder: Path) -> _Reading:
    program = _only(folder, "initial.*")
    prompts = [
        text_at(_load_yaml(file), "evo_config", _SHINKAS_PROMPT)
        for file in sorted(folder.glob("shinka*.y*ml"))
    ]
    prompts = [_prompt_in_script(folder / "run_evo.py"), *prompts]  # the script overrides its config
    goal = f"{next(filter(None, prompts), '')}\n\n{_PLAIN_GOAL.format('evaluate.py', program)}"
    written = _task(folder, "shinka", {"program": program}, 600) | {"goal": goal, "editable": [program]}
    return written, Origin(
        "ShinkaEvolve",
        folder,
        "evaluate.py",
        [path.name for path in folder.glob("results*") if path.is_dir()],
    )


def _prompt_in_script(script: Path) -> str:
    """Plain text under a name like `task_sys_msg`: the last of the deepest. It is read, and not run."""
    if not script.is_file():
        return ""
    prompt, source = "", None
    with suppress(ConfigError, SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(source := read_text(script))):
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(str(text))) | ast.keyword(
                    str(name), ast.Constant(str(text))
                ) if name.lower().endswith(_SHINKAS_PROMPT):
                    prompt = text
    if not prompt and (source is None or _SHINKAS_PROMPT in source.lower()):
        say(f"warning: the goal lacks any {_SHINKAS_PROMPT} of {script}; give it with harness steer")
    return prompt


class _Benchmark(BaseModel):
    schemaVersion: Literal[1]
    description: str
    direction: Literal["-", "+"]
    editablePaths: list[str]
    benchmarkCommand: list[str]
    scorePath: str


def _read_benchmark(folder: Path) -> _Reading:
    try:
        manifest = _Benchmark.model_validate_json(read_text(source := folder / "benchmark.json"))
    except ValidationError as error:
        raise ConfigError("\n".join(f"{source}: {problem}" for problem in problems(error))) from error
    written = _task(
        folder, "benchmark", {"command": manifest.benchmarkCommand, "score_path": manifest.scorePath}, 3600
    )
    written["build"] |= {"memory_mb": 16_384, "disk_mb": 16_384}
    written |= {"goal": manifest.description, "editable": manifest.editablePaths, "max_concurrent": 1}
    written["direction"] = "minimize" if manifest.direction == "-" else "maximize"
    script = os.path.normpath(manifest.benchmarkCommand[-1]) if manifest.benchmarkCommand else ""
    return written, Origin(
        "ECDSA.fail", source, script, ["target", "ops.bin", "results.tsv", manifest.scorePath]
    )


READERS: dict[str, Callable[[Path], _Reading]] = {
    "OpenEvolve": _read_openevolve,
    "ShinkaEvolve": _read_shinka,
    "ECDSA.fail": _read_benchmark,
}


def without_keys(path: str, file: File) -> File:
    """Those tools take keys in their configs, which a candidate could read."""
    is_config = path.endswith((".yaml", ".yml"))
    return File(_A_WRITTEN_KEY.sub(rb"\1removed", file.content)) if is_config else file


def _task(folder: Path, bridge: str, orders: dict[str, Any], seconds: object) -> dict[str, Any]:
    written: dict[str, Any] = {
        "direction": "maximize",
        "build": {
            "command": ["python", "-c", _RUN_BRIDGE, bridge, json.dumps(orders, default=str)],
            "timeout_seconds": seconds,
        },
        "score": {"command": ["sh", "-c", 'cat "$HARNESS_OUT/result"']},
    }
    if (folder / "Cargo.toml").exists() or any(folder.glob("initial*.rs")):
        written["sandbox"] = _rust()
    return written


def _rust() -> dict[str, Any]:
    """The user's toolchains and downloaded crates, without their registry's token."""
    homes = {
        f"{name}_HOME": Path(os.environ.get(f"{name}_HOME") or Path.home() / f".{name.lower()}")
        for name in ("CARGO", "RUSTUP")
    }
    parts = [homes["RUSTUP_HOME"], *(homes["CARGO_HOME"] / part for part in ("bin", "registry", "git"))]
    return {"read": [str(p) for p in parts if p.exists()], "env": {name: str(p) for name, p in homes.items()}}


def _only(folder: Path, pattern: str) -> str:
    names = sorted(
        path.name for path in folder.glob(pattern) if len(path.suffixes) == 1 and path.name[-1] != "~"
    )
    if len(names) != 1:
        raise ConfigError(
            f"{folder}: there must be one {pattern}, and there are {len(names)}: {', '.join(names)}"
        )
    return names[0]


def _load_yaml(file: Path) -> object:
    try:
        return yaml.safe_load(read_text(file))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # Its own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{file}: not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
