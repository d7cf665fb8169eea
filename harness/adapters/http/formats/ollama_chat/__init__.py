"""Ollama's own chat format, the only one in which Ollama can be told to refuse a prompt that does not fit.

The gateway takes no requests in this format, so it has no `limits`. `conversion` rewrites other programs'
prompts in it.
"""
