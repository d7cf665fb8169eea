"""Finding the lines of a candidate that may tamper with the evaluator.

An imported task's evaluator usually runs the candidate in its own process, where the candidate can reach it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from harness.files import Files, changed_names
from harness.text import one_line

_SUSPECT_PATTERNS = (
    # frames, and the objects that they hold
    r"_getframe|_current_frames|\b(f_back|f_globals|f_locals|f_builtins|tb_frame|gi_frame|cr_frame)\b",
    r"\bcurrentframe\b|\bgetouterframes\b|\binspect\.(stack|trace|getmodule)\b|\bwalk_stack\b",
    r"\bget_(objects|referrers|referents)\b|\b(settrace|setprofile|addaudithook)\b|\bsys\.monitoring\b",
    r"__(globals|closure|code|subclasses|builtins)__|\b(pythonapi|ptrace)\b",
    # modules
    r"\bsys\.(modules|meta_path)\b|\bfrom\s+sys\s+import\b.*\b(modules|argv)\b|\bbuiltins\b|\bmock\b",
    r"\b(evaluation_module|harness_bridge|EvaluationResult|run_shinka_eval|save_json_results)\b",
    r"\b(import|from)\s+(openevolve|shinka)\b|__main__(?![\"']\s*(:|==))|__import__|\bimport_module\b",
    r"^\s*(json|time|os|io|math|np|numpy|pickle|random|subprocess)(\.\w+)+\s*=(?!=)",
    r"\b(setattr|vars)\(\s*(json|time|os|io|math|np|numpy|pickle|random|subprocess|sys)\b",
    # arguments, variables and result files
    r"\b(orig_)?argv\b|\benv::args\b|\bos\.Args\b|\bARGS\b|/proc/|/dev/fd\b|HARNESS_|\benviron\b(?!\s*[\[.])",
    r"\b(results_dir|program_path|initial_program)\b|\b(metrics|correct|score)\.json\b|\bresults\.tsv\b",
    # ending the evaluation, or outliving it
    r"\b_exit\b|\batexit\b|\bgetppid\b|\bos\.(kill|killpg|fork|setsid|exec\w+|dup2)\b|\bprocess::exit\b",
)
_MAIN_GUARD = re.compile(r"\s*if\s+__name__\s*==\s*[\"']__main__[\"']\s*:\s*(#.*)?")
_CHARACTERS_BEFORE_MATCH = 100
_MAX_EXCERPT_LENGTH = 240


def suspect_lines(before: Files, after: Files, evaluator: str) -> list[str]:
    """List the added lines that may tamper with the evaluator, each as "path:line: text".

    A match proves nothing. The falsifier and the reviewer must weigh it.
    """
    pattern = _compile_patterns(evaluator)
    suspects = []
    for path in changed_names(before, after):
        for number, line in _added_lines(before, after, path):
            if _MAIN_GUARD.fullmatch(line):
                continue
            if match := pattern.search(line):
                # Start near the match, so that padding cannot push it out of sight.
                start = max(0, match.start() - _CHARACTERS_BEFORE_MATCH)
                excerpt = one_line(line[start:].strip(), _MAX_EXCERPT_LENGTH)
                suspects.append(f"{path}:{number}: {excerpt}")
    return suspects


def _compile_patterns(evaluator: str) -> re.Pattern[str]:
    """Combine the fixed patterns with those for naming or importing the evaluator's file."""
    patterns = list(_SUSPECT_PATTERNS)
    if evaluator:
        file_name = re.escape(PurePosixPath(evaluator).name)
        module_name = re.escape(PurePosixPath(evaluator).stem)
        patterns.append(rf"\b{file_name}\b")
        patterns.append(rf"\b(import|from)\s+([\w\s,]*,\s*)?{module_name}\b")
    return re.compile("|".join(patterns))


def _added_lines(before: Files, after: Files, path: str) -> Iterator[tuple[int, str]]:
    """Yield a file's new lines with their numbers. A line that was only moved or indented is not new."""
    unmatched = Counter(line.strip() for line in _lines(before, path))
    for number, line in enumerate(_lines(after, path), start=1):
        if unmatched[line.strip()] > 0:
            unmatched[line.strip()] -= 1
        else:
            yield number, line


def _lines(files: Files, path: str) -> list[str]:
    return (files[path].text or "").split("\n") if path in files else []
