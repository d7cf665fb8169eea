"""One module per API. Each translates its provider's errors into ours."""
