"""How Anthropic and OpenAI word their refusals. A script names one, and gets that of the API in use."""

from dataclasses import dataclass

from inspan_core.job.script import NamedError


@dataclass(frozen=True)
class ErrorReply:
    status: int
    type: str
    message: str
    code: str | None = None


NO_QUOTA = ErrorReply(402, "billing_error", "You have no quota", "quota_exceeded")
"""GitHub Copilot's."""

ANTHROPIC: dict[NamedError, ErrorReply] = {
    "no_credit": ErrorReply(
        400,
        "invalid_request_error",
        "Your credit balance is too low to access the Anthropic API. "
        "Please go to Plans & Billing to upgrade or purchase credits.",
    ),
    "spend_cap": ErrorReply(
        400,
        "invalid_request_error",
        "You have reached your specified API usage limits. You will regain access on 2030-01-01 at 00:00 UTC.",
    ),
    "no_quota": NO_QUOTA,
    "unknown_model": ErrorReply(404, "not_found_error", "model: no-such-model"),
    "forbidden_model": ErrorReply(
        403, "permission_error", "You don't have access to the model with the specified model ID."
    ),
    "too_large": ErrorReply(413, "request_too_large", "Request exceeds the maximum allowed number of bytes."),
}

OPENAI: dict[NamedError, ErrorReply] = {
    "no_credit": ErrorReply(
        429,
        "insufficient_quota",
        "You exceeded your current quota, please check your plan and billing details.",
        "insufficient_quota",
    ),
    "spend_cap": ErrorReply(
        400, "billing_limit_user_error", "Billing hard limit has been reached.", "billing_hard_limit_reached"
    ),
    "no_quota": NO_QUOTA,
    "unknown_model": ErrorReply(
        404,
        "invalid_request_error",
        "The model `no-such-model` does not exist or you do not have access to it.",
        "model_not_found",
    ),
    "forbidden_model": ErrorReply(
        403, "invalid_request_error", "Project `proj_1` does not have access to model `gpt-4.1`", "model_not_found"
    ),
    "too_large": ErrorReply(
        429,
        "tokens",
        "Request too large for gpt-4.1 in organization org-1 on tokens per min (TPM): Limit 30000, Requested 41000. "
        "The input or output tokens must be reduced in order to run successfully.",
        "rate_limit_exceeded",
    ),
}
