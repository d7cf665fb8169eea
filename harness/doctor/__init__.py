"""`harness doctor`: checking that this machine, a route table and a task are ready. Only `live` spends."""
