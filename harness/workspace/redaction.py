"""Keeping the lines of ignored files out of what a command printed, since that goes to the roles."""

from harness.files import Files

_SHORTEST_LINE = 8
_MARGIN = " \t>E|"  # what tracebacks and compilers put before a line that they quote


def without_ignored_lines(output: str, ignored: Files) -> str:
    """Blank each line that quotes an ignored file which the output names, as a traceback does."""
    quoted = (file.text or "" for name, file in ignored.items() if name.rpartition("/")[2] in output)
    private = {line.lstrip(_MARGIN).rstrip() for text in quoted for line in text.split("\n")}

    def shown(line: str) -> str:
        bare = line.lstrip(_MARGIN).rstrip()
        return "[a line of an ignored file]" if len(bare) >= _SHORTEST_LINE and bare in private else line

    return "\n".join(map(shown, output.split("\n"))) if private else output
