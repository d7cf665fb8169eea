"""The wire formats: for each, how to bound a request and how to read its reply."""
