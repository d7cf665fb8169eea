"""Bounding the cost of a request in Google's generateContent format."""

import re

from harness.adapters.documents import Document, dig, text_at
from harness.adapters.http.formats import capping
from harness.adapters.http.formats.base import CappedRequest, RequestLimits
from harness.adapters.http.formats.google_generate.request import THINKING_BUDGETS
from harness.adapters.http.formats.prompt_size import measure_prompt
from harness.adapters.links import Provider
from harness.spend.prices import TokenCeiling

MODELS_PATH = r"/v1(?:alpha|beta)?/models"
PAID_PATHS = re.compile(MODELS_PATH + r"/(?P<model>[\w.-]+):(?:generateContent|streamGenerateContent)")


def cap_request(path: str, body: Document, limits: RequestLimits, provider: Provider) -> CappedRequest:
    """Set the output limit in `body`, and refuse what has no bounded cost."""
    _rename_to_camel_case(body)
    config = capping.ensure_object(body, "generationConfig")
    _rename_to_camel_case(config)
    capping.require_among(body, "serviceTier", "standard", "flex")
    if config.get("responseModalities") not in (None, ["TEXT"]):
        raise capping.unbounded_error("a reply that is not text")
    _refuse_server_tools(body)

    lowered_from = capping.clamp(config, "maxOutputTokens", limits.output_limit)
    candidates = capping.positive_number(config, "candidateCount") or 1
    path_match = PAID_PATHS.match(path)
    assert path_match
    return CappedRequest(
        model=path_match["model"],
        ceiling=TokenCeiling(measure_prompt(body), config["maxOutputTokens"] * candidates),
        effort=_effort_in(config),
        lowered_from=lowered_from,
    )


def _refuse_server_tools(body: Document) -> None:
    """Allow only the client's own functions. Even search is refused, since no field limits its uses."""
    for tool in capping.tools_in(body):
        _rename_to_camel_case(tool)
        for name in tool:
            if name != "functionDeclarations":
                raise capping.unbounded_error(f"the tool {name}")


def _effort_in(config: Document) -> str | None:
    if level := text_at(config, "thinkingConfig", "thinkingLevel"):
        return level.lower()
    budget = dig(config, "thinkingConfig", "thinkingBudget")
    return next((effort for effort, tokens in THINKING_BUDGETS.items() if tokens == budget), None)


def _rename_to_camel_case(fields: Document) -> None:
    """Give each field one spelling. The API also takes snake case, under which a limit could hide."""
    for name in list(fields):
        camel_case = re.sub(r"_([a-z])", lambda match: match[1].upper(), name)
        fields[camel_case] = fields.pop(name)
