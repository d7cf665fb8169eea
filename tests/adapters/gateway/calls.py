"""A small request in each format that the gateway takes."""

from tests.support.dispatch import priced
from tests.support.gateway import Call
from tests.support.provider import ENGINEER

HELLO = [{"role": "user", "content": "Hello."}]
PRICES = priced("anthropic:m", "openai:m", "google:m")
MESSAGES = Call("anthropic", "/v1/messages", {"model": "m", "messages": HELLO, "max_tokens": 128_000})
CHAT = Call("openai", "/chat/completions", {"model": "m", "messages": HELLO})
RESPONSES = Call("openai", "/responses", {"model": "m", "input": "Hello."})
GENERATE = Call("google", "/v1beta/models/m:generateContent", {"contents": [{"parts": [{"text": "Hello."}]}]})
ROUTED = Call("openrouter", "/chat/completions", {"model": ENGINEER, "messages": HELLO})
