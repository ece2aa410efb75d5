"""The table of refusals, against the words that providers use."""

import pytest

from inspan_worker.backends.failures import classify, retry_after
from inspan_worker.backends.mock.refusals import ANTHROPIC, OPENAI

GEMINI = "You exceeded your current quota, please check your plan and billing details. See gemini-api/docs/rate-limits."
CAUSES = {"unknown_model": "model_refused", "forbidden_model": "model_refused", "too_large": "too_large"}


@pytest.mark.parametrize(("name", "reply"), [*ANTHROPIC.items(), *OPENAI.items()])
def test_each_scripted_refusal_is_known_by_its_message_and_status(name, reply):
    assert classify(reply.message, reply.status).cause == CAUSES.get(name, "no_money")


@pytest.mark.parametrize(
    ("status", "message", "cause", "whose"),
    [
        (429, '{"details": {"error_code": "enforced_spend_limit_reached"}}', "no_money", "login"),
        (429, "project_spend_limit_exceeded", "no_money", "login"),
        (403, "Key limit exceeded (monthly limit)", "no_money", "login"),
        (402, "Insufficient Balance", "no_money", "login"),
        (None, "Credit balance is too low", "no_money", "login"),
        (429, f"{GEMINI} Quota exceeded for metric: requests, limit: 15, model: flash", "rate_limited", "model"),
        (429, f"{GEMINI} Quota exceeded for metric: requests, limit: 0, model: pro", "model_refused", "workstream"),
        (429, "Rate limit reached for gpt-5 on tokens per min (TPM): Limit 30000, Used 29000", "rate_limited", "model"),
        (429, "Too many tokens, please wait before trying again.", "rate_limited", "model"),
        (400, "The requested model is not supported.", "model_refused", "workstream"),
        (400, "qwen/qwen9 is not a valid model ID", "model_refused", "workstream"),
        (400, "Unsupported parameter: 'top_p' is not supported with this model.", "agent_error", "workstream"),
        (403, "Country, region, or territory not supported", "login_refused", "login"),
        (503, "The model is not available at the moment", "outage", "login"),
        (429, "Tokens per minute limit exceeded (token_quota_exceeded)", "rate_limited", "model"),
        (429, "RESOURCE_EXHAUSTED: You exceeded your current quota", "rate_limited", "model"),
        (429, "Your account is not active (billing_not_active)", "no_money", "login"),
        (
            401,
            "team not allowed to access model. This team can only access models=['a']",
            "model_refused",
            "workstream",
        ),
        (400, "API key not valid. Please pass a valid API key.", "login_refused", "login"),
        (None, 'File "db/connection.py", line 3: KeyError', "agent_error", "workstream"),
        (529, "Overloaded", "outage", "model"),
        (None, "Connection refused", "outage", "login"),
    ],
)
def test_words_decide_before_the_status(status, message, cause, whose):
    error = classify(message, status)
    assert (error.cause, error.whose) == (cause, whose)


def test_a_wait_is_read_from_headers_or_else_from_words():
    assert retry_after({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
    assert retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert retry_after({"retry-after": "soon"}) is None
    assert classify(f"{GEMINI} Please retry in 37.8s.", 429).retry_after_s == 37.8
