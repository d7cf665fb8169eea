"""`harness delegate`: handing one task to one route.

`driver` finds which agent is asking, `routes` chooses the links, `inputs` reads the prompt and its files,
`run` makes the call, and `result` reports it.
"""
