"""Rebuilds, for a task whose answer is its output: building the leader's code again from the best output.

| Module | Job |
|---|---|
| `rebuilder` | Builds on idle cores, and holds the best output |
| `lane` | Decides when that output becomes a candidate |
| `proposer` | Takes such a candidate through the loop's first two stages, where no model is asked |
| `precedence` | Holds its promotion back while a model's proposal is being checked |
| `catch_up` | Builds a proposal again if a rebuild has overtaken it |
"""
