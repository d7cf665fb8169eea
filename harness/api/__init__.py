"""The Python API. Import its names from `harness`, since these modules are private."""
