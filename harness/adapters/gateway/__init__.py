"""The gateway: a local proxy that meters another program's requests to a model.

The program gets the gateway's address and a token in place of the provider's address and key.
"""
