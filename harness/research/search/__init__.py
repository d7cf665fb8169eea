"""The parts that the research loop is made of. Read `harness/research/loop.py` first: it defines the terms.

| Job | Modules |
|---|---|
| Where a run starts | `baseline`, `earlier_best` |
| What to try next | `selection`, `archive`, `role_rotation`, `stall` |
| Which engineer tries it | `engineers`, `allocation`, `availability` |
| What a role is told | `assignment_briefs`, `snapshots`, `advisers`, `history` |
| Asking a role | `role_calls`, `try_out` |
| Making a candidate | `trial`, `proposer`, `near_misses`, `sweep`, `rebuilds` |
| Measuring it against the leader | `challenge`, `confirmation`, `paired_comparison` |
| Judging it | `judges`, `authors`, `case_runner`, `counterexamples`, `approval_queue` |
| Who leads | `promotion`, `baseline_comparison`, `leaderboard`, `leader_monitor` |
| For the lanes | `stop_rules`, `forecast`, `announcer` |
"""
