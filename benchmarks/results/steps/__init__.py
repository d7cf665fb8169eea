"""The steps of an AlgoTune task. They run in the sandbox, on the candidates' Python.

| Step | Trusted | Does |
|---|---|---|
| `inputs` | Yes | Draws problems from the hidden generator, and times the reference on them |
| `build` | No | Times the candidate on the same problems |
| `score` | Yes | Checks each answer, and works out the speed-up |

The `timer` runs a solver in a `worker`, which can reach neither the timer's clock nor its files.
"""
