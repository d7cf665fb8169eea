"""Which error a provider's response becomes."""

import json

import httpx
import pytest

from harness.adapters.http.errors import classify, error_for
from harness.adapters.http.exchange import Exchange
from harness.errors import (
    AccountError,
    BadRequestError,
    ContentRefusedError,
    OutOfCreditError,
    PromptTooLongError,
    TransientError,
    UnavailableError,
    UpstreamError,
)


def relayed(raw, upstream="Amazon Bedrock"):
    return {"message": "Provider returned error", "metadata": {"provider_name": upstream, "raw": raw}}


def response(status, error, headers=None):
    body = json.dumps({"error": error}).encode()
    return Exchange(status=status, headers=httpx.Headers(headers), body=body)


CASES = [
    (400, relayed("output_config.format: Extra inputs are not permitted"), UpstreamError),
    (400, relayed("x" * 30_000), UpstreamError),
    (400, relayed("Your credit balance is too low"), UpstreamError),
    (400, relayed("API_KEY_INVALID"), UpstreamError),
    (400, relayed("prompt is too long"), PromptTooLongError),
    (400, relayed("Output blocked by content filtering policy"), ContentRefusedError),
    (400, relayed("no such field", upstream=None), BadRequestError),
    (401, relayed("Incorrect API key"), UpstreamError),
    (401, {"message": "No", "metadata": {"provider_code": "invalid_api_key"}}, UnavailableError),
    (402, relayed("Insufficient balance"), TransientError),
    (403, relayed("Forbidden"), UpstreamError),
    (403, relayed("Spend limit reached"), TransientError),
    (429, relayed("insufficient_quota"), TransientError),
    (502, relayed("Bad gateway"), TransientError),
    (403, {"metadata": {"flagged_input": "key limit exceeded", "provider_name": "A"}}, ContentRefusedError),
    (403, {"message": "Request blocked: prompt injection patterns detected"}, ContentRefusedError),
    (502, {"message": "No", "metadata": {"error_type": "content_policy_violation"}}, ContentRefusedError),
    (400, {"message": "No", "error_type": "refusal"}, ContentRefusedError),
    (402, {"message": "You can only afford 9", "metadata": {"provider_name": None}}, OutOfCreditError),
    (403, {"message": "Key limit exceeded"}, OutOfCreditError),
    (429, {"type": "insufficient_quota"}, OutOfCreditError),
    (400, {"message": "Your credit balance is too low"}, OutOfCreditError),
    (402, {"metadata": {"reason": "in_flight_budget_exhausted"}}, TransientError),
    (401, {"message": "User not found"}, AccountError),
    (400, {"status": "API_KEY_INVALID"}, AccountError),
    (404, {"availability": {"code": "no_endpoints", "retryable": True}}, TransientError),
    (404, {"availability": {"code": "model_deprecated", "retryable": False}}, UnavailableError),
    (400, {"metadata": [], "availability": "soon"}, BadRequestError),
]


@pytest.mark.parametrize(("status", "error", "expected"), CASES)
def test_a_response_becomes_the_error_that_says_what_to_do(status, error, expected):
    assert type(error_for(response(status, error))) is expected


@pytest.mark.parametrize(("status", "error", "expected"), CASES)
def test_the_error_object_alone_is_classified_the_same(status, error, expected):
    assert type(classify(status, json.dumps(error), "")) is expected


def test_an_upstream_is_named_as_openrouter_names_it():
    assert error_for(response(400, relayed("No"))).upstream == "Amazon Bedrock"


@pytest.mark.parametrize(
    ("status", "error", "should_retry", "expected"),
    [
        (409, {}, "true", TransientError),
        (400, {}, "true", TransientError),
        (429, {}, "false", PromptTooLongError),
        (429, {"message": "You have reached your specified API usage limits"}, "false", OutOfCreditError),
    ],
)
def test_the_providers_advice_on_retrying_is_followed(status, error, should_retry, expected):
    assert type(error_for(response(status, error, {"x-should-retry": should_retry}))) is expected


@pytest.mark.parametrize(
    "exchange",
    [
        response(402, {}, {"retry-after": "40"}),
        response(404, {"availability": {"retryable": True, "retry_after": 40}}),
    ],
)
def test_an_error_that_may_pass_keeps_the_wait_that_was_asked_for(exchange):
    assert error_for(exchange).retry_after == 40
