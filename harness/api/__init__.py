"""The Python API. Its names are public only as `harness` gives them."""
