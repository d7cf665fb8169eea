"""Reads the HTTP recordings, or cassettes, in checkouts of rig and ruby_llm."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml

# The folders that are read under rig's tests/cassettes.
RIG_FOLDERS = (
    "*/reasoning_tool_roundtrip",
    "*/streaming_tools",
    "*/tools",
    "*/*tool_lifecycle_matrix",
    "*/*tool_truncation*_matrix",
    "openrouter/reasoning_tool_order_matrix",
    "llamacpp/tool_matrix",
)
VENDORS = {"openrouter", "anthropic", "openai", "gemini", "deepseek", "llamacpp", "ollama"}


class Loader(yaml.CSafeLoader):
    """Also knows Ruby's short tag for bytes."""


Loader.add_constructor("!binary", Loader.construct_yaml_binary)


@dataclass(frozen=True)
class Exchange:
    path: str
    request: dict
    status: int
    content_type: str
    body: bytes


@dataclass(frozen=True)
class Cassette:
    name: str
    vendor: str
    exchanges: list[Exchange]


def as_bytes(body):
    """YAML gives bytes for a body that is tagged as binary, and text for any other."""
    return body if isinstance(body, bytes) else body.encode()


def rig_exchange(document):
    request, response = document["when"], document["then"]
    headers = {header["name"]: header["value"] for header in response["header"]}
    return Exchange(
        path=request["path"],
        request=json.loads(request["body"]),
        status=response["status"],
        content_type=headers["content-type"],
        body=as_bytes(response["body"]),
    )


def ruby_llm_exchange(interaction):
    request, response = interaction["request"], interaction["response"]
    return Exchange(
        path=urlsplit(request["uri"]).path,
        request=json.loads(request["body"]["string"]),
        status=response["status"]["code"],
        content_type=response["headers"]["Content-Type"][0],
        body=as_bytes(response["body"]["string"]),
    )


def rig_cassettes(checkout):
    root = checkout / "tests/cassettes"
    for path in sorted(path for folder in RIG_FOLDERS for path in root.glob(f"{folder}/*.yaml")):
        name = path.relative_to(root)
        if name.parts[0] in VENDORS:
            documents = yaml.load_all(path.read_bytes(), Loader)
            yield Cassette(f"rig/{name}", name.parts[0], [rig_exchange(it) for it in documents])


def ruby_llm_cassettes(checkout):
    for vendor in sorted(VENDORS):
        for path in sorted(checkout.glob(f"spec/fixtures/vcr_cassettes/chat_function_calling_{vendor}_*")):
            interactions = yaml.load(path.read_bytes(), Loader)["http_interactions"]
            yield Cassette(f"ruby_llm/{path.name}", vendor, [ruby_llm_exchange(it) for it in interactions])


def read_cassettes(folder):
    return [*rig_cassettes(folder / "rig"), *ruby_llm_cassettes(folder / "ruby_llm")]
