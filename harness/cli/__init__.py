"""The command line, with one thin module for each command.

A command imports its work inside its own function, so that `--help` stays quick. A command's docstring is
its help text.
"""
