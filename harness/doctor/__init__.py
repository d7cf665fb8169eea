"""`harness doctor`: checking, at no cost, that this machine, a route table and a task are ready."""
