"""Telling from their names whether two models are the same, and who made one."""

import re
from dataclasses import dataclass
from functools import lru_cache

_SNAPSHOT = re.compile(r"[-@](20\d\d-?\d\d-?\d\d|\d{4}|00\d)$")
_PACKAGING = re.compile(r"\.gguf$|:(latest|free)$")
_ALIASES = ("auto", "best", "default", "flash", "flash-lite", "haiku", "opus", "opusplan", "pro", "sonnet")

# For each vendor, a pattern for the names of its model families.
_FAMILIES = {
    "anthropic": "claude",
    "cohere": "command",
    "deepseek": "deepseek",
    "google": "gemini|gemma|codegemma",
    "huggingface": "smollm",
    "meta-llama": "llama|codellama",
    "microsoft": "phi",
    "mistralai": "mistral|mixtral|codestral|devstral|magistral|ministral",
    "moonshotai": "kimi",
    "openai": r"gpt|chatgpt|^o\d",
    "qwen": "qwen|qwq",
    "x-ai": "grok",
    "z-ai": "glm",
}


@dataclass(frozen=True, kw_only=True)
class _ParsedModelName:
    """The parts of a model's name that stay the same from one provider to another."""

    words: list[str]
    """Sorted, since providers shuffle the words of a name."""
    version: list[str]
    """The numbers in their own order, which providers keep."""
    snapshot: str
    """The date or number of a pinned snapshot. Empty if the name has none."""


def same_model(one: str, other: str) -> bool:
    """Whether two names mean the same model.

    `anthropic/claude-4.6-sonnet-20260217` is `claude-sonnet-4-6`. Two different snapshots are not the same.
    """
    if one == other:
        return True
    first = _parse(one)
    second = _parse(other)
    if first.words != second.words or first.version != second.version:
        return False
    return first.snapshot == second.snapshot or not first.snapshot or not second.snapshot


def is_alias(model: str) -> bool:
    """Whether the name is a shorthand such as `sonnet`, which an agent CLI resolves as it likes."""
    return model.partition("[")[0] in _ALIASES


def vendors_of(model: str, declared: str | None) -> frozenset[str]:
    """Return every name that a model's maker may go by.

    These are the maker of the family that the name shows, and the declared vendor or else the `vendor/`
    that the name begins with.
    """
    *prefixes, name = model.lower().split("/")
    vendors = {vendor for vendor, family in _FAMILIES.items() if _has_word(name, family)}
    if declared:
        vendors.add(declared.lower())
    elif prefixes:
        vendors.add(prefixes[-1])
    return frozenset(vendors)


def _has_word(name: str, pattern: str) -> bool:
    return re.search(f"(?<![a-z])({pattern})(?![a-z])", name) is not None


@lru_cache(maxsize=1000)
def _parse(model: str) -> _ParsedModelName:
    name = _PACKAGING.sub("", model.lower().rpartition("/")[2])
    snapshot = _SNAPSHOT.search(name)
    parts = re.findall(r"[^\W_]+", _SNAPSHOT.sub("", name))
    return _ParsedModelName(
        words=sorted(part for part in parts if not part.isdigit()),
        version=[part for part in parts if part.isdigit()],
        snapshot=snapshot[1].replace("-", "") if snapshot else "",
    )
