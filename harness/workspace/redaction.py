"""Removing the lines of git-ignored files from a command's output, since that output is shown to models."""

from harness.files import Files

_MIN_REDACTED_LENGTH = 8
_QUOTE_MARGIN = " \t>E|"  # what tracebacks and compilers put before a line that they quote
_PLACEHOLDER = "[a line of an ignored file]"


def without_ignored_lines(output: str, ignored: Files, placeholder: str = _PLACEHOLDER) -> str:
    """Replace each line of `output` that quotes an ignored file, or another that models may not read.

    Only the files that the output names are looked at, as a traceback names the file that it quotes.
    """
    private_lines: set[str] = set()
    for path, file in ignored.items():
        _, _, basename = path.rpartition("/")
        if basename in output:
            private_lines.update(_strip_margin(line) for line in (file.text or "").split("\n"))
    if not private_lines:
        return output
    return "\n".join(placeholder if _quotes(line, private_lines) else line for line in output.split("\n"))


def _quotes(line: str, private_lines: set[str]) -> bool:
    stripped = _strip_margin(line)
    return len(stripped) >= _MIN_REDACTED_LENGTH and stripped in private_lines


def _strip_margin(line: str) -> str:
    return line.lstrip(_QUOTE_MARGIN).rstrip()
