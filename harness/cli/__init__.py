"""The command line, with one thin module for each command.

A command imports its work inside its own function, so that `--help` stays quick. A command's docstring is
its help text. Options that come as a set are the fields of a dataclass, which `option_group` gives to
a command.
"""
