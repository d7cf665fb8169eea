"""Evaluations on a Dask cluster. Model calls, keys and the ledger never go there.

| Module | Job |
|---|---|
| `coordinator` | A run's use of a cluster: waiting for workers, and stopping if it is lost |
| `survey` | `harness doctor`'s use of one: each worker by itself |
| `machines` | Giving a benchmark a machine to itself |
| `jobs`, `connection` | Sending a task's steps to the scheduler |
| `worker` | Running them there |
| `contents` | Sending each file's content once |
"""
