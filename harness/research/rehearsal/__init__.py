"""A rehearsal: a run in which small programs, called stand-ins, answer in place of models.

The stand-ins are served over loopback HTTP in OpenRouter's protocol. A rehearsal therefore takes the same
path as a real run, through the adapter, the gate and the ledger, and needs no key and no money.
"""
