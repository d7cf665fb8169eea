"""The route table, link health, and dispatch: the one path of every model call."""
