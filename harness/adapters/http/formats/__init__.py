"""The JSON formats of the model APIs. Each has a package with the same layout:

- `request.write_request` writes one of our own requests.
- `limits.cap_request` sets the limits that bound a request's cost, whoever wrote the request.
- `reply` has the reader, with a method each for the billing, a whole reply and a stream.
"""
