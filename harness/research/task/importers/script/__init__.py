"""Working out what a Python script passes to ShinkaEvolve's configs, without running the script.

A launcher cannot be run: it would start a search, outside the sandbox. So its plain statements are
interpreted here, and any value that depends on something else is `UNKNOWN`.

- `interpreter.py` executes modules, functions and statements.
- `expressions.py` evaluates expressions and assigns to their targets.
- `library.py` simulates the calls that a launcher makes to Python's library.
- `config_calls.py` records the calls that build ShinkaEvolve's configs and runners.
- `values.py` has the kinds of value that all of these pass around.
"""
