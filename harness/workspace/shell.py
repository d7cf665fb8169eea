"""Splitting a shell command of the user's, roughly as `sh` would. What it means is left to the shell."""

import re
import shlex

_COMMAND_SEPARATORS = (";", "&&", "||", "|")
_SEPARATORS_IN_WORD = re.compile(r"::|=")  # as in `tests/test_a.py::test_b` and `--config=fast.toml`


def words_in(command: str) -> list[str]:
    """Every word that may name a program or a file."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # an open quotation, which `sh` reports, or one inside a here-document
        words = command.split()
    return [part for word in words for part in _SEPARATORS_IN_WORD.split(word) if part]


def simple_commands(command: str) -> list[list[str]]:
    """Split a shell command line into its simple commands, each a list of words."""
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in _COMMAND_SEPARATORS:
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # an open quote
        return [[]]
    return commands
