"""Runs another tool's evaluator as that tool would, and writes its result in our form.

It runs in the sandbox, on the task's own Python, so it uses the standard library of Python 3.9 alone.
"""
