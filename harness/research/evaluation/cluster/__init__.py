"""Evaluations on a Dask cluster. Model calls, keys and the ledger never go there."""
