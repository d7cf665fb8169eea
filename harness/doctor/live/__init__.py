"""`harness doctor --live`: sending each link one small real request, under a cap.

`plan.py` lists the requests, `sender.py` sends those that fit, `verdict.py` says what that means for each
role of a run, and `check.py` does all three as one run in the ledger.
"""
