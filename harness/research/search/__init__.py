"""The parts that the research loop is made of. Read `harness/research/loop.py` first: it defines the terms.

| Job | Modules |
|---|---|
| Where a run starts | `baseline`, `earlier_best` |
| What to try next | `selection`, `archive`, `role_rotation`, `advisers` |
| Making a candidate | `trial`, `proposer`, `sweep` |
| Testing it against the leader | `challenge`, `confirmation`, `judges`, `promotion`, `approval_queue` |
| Who leads | `leaderboard`, `leader_monitor`, `case_suite` |
| For the lanes | `stop_rules`, `forecast`, `announcer` |
"""
