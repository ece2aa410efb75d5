"""Providers that fail, and callers that give up."""

import asyncio

import psutil

from inspan.agent import Retry
from inspan.testing.conformance.bench import Bench, Check


async def refused_login(bench: Bench) -> None:
    """401 fails at once"""
    error = await bench.failure(bench.agent([{"error": 401}]).run("Go."))
    assert error.kind == "auth" and len(bench.model.requests) <= 3


async def no_money(bench: Bench) -> None:
    """no money is a refused login"""
    for refusal in ("no_credit", "spend_cap", "no_quota"):
        await _is_refused(bench, refusal, "no_money")


async def own_refusals(bench: Bench) -> None:
    """a refused model or size is the workstream's"""
    await _is_refused(bench, "unknown_model", "model_refused")
    await _is_refused(bench, "forbidden_model", "model_refused")
    await _is_refused(bench, "too_large", "too_large")


async def rate_limit(bench: Bench) -> None:
    """429 is retried"""
    await _outlasts(bench, {"error": 429, "retry_after_s": 0}, "rate_limit")


async def no_retry_after(bench: Bench) -> None:
    """a runtime's back-off is not the provider's word"""
    error = await bench.failure(bench.agent([{"error": 429}], retries=0).run("Go."))
    assert (error.cause, error.retry_after_s) == ("rate_limited", None)


async def overload(bench: Bench) -> None:
    """529 is an outage"""
    error = await bench.failure(bench.agent([{"error": 529, "message": "Overloaded"}], retries=0).run("Go."))
    assert error.cause == "outage"


async def server_error(bench: Bench) -> None:
    """500 is retried"""
    await _outlasts(bench, {"error": 500}, "transient")


async def cut_stream(bench: Bench) -> None:
    """a cut stream is retried"""
    await _outlasts(bench, {"error": "cut"}, "transient")


async def bad_request(bench: Bench) -> None:
    """400 fails with the provider's words"""
    error = await bench.failure(bench.agent([{"error": 400, "message": "no such dial"}]).run("Go."))
    assert error.kind == "fatal" and "no such dial" in str(error)


async def empty_reply(bench: Bench) -> None:
    """an empty reply is a failure"""
    assert (await bench.failure(bench.agent([{"say": ""}], retries=0).run("Go."))).kind != "auth"


async def cancel(bench: Bench) -> None:
    """cancel, and go on"""
    once = {"shell": "echo once >> log; printf egret-%s seen"}
    agent = bench.agent([once, {"shell": "echo $$ > pid; exec sleep 600"}, {"say": "Back."}])
    running = asyncio.create_task(agent.run("Remember heron."))
    shell = psutil.Process(int(await bench.written("pid")))
    async with asyncio.timeout(60):
        # Wait for the output. Claude notes that a command has started before it writes what it would resume from.
        while b"egret-seen" not in (agent.export_session() or b""):
            await asyncio.sleep(0.02)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled() and not shell.is_running()
    bench.model.add("", [once, {"say": "Back."}])
    assert (await agent.run("Go on.")).response == "Back."
    assert "heron" in bench.last.text and "egret-seen" in bench.last.tool_results[0]
    assert (bench.cwd / "log").read_text() == "once\n"


async def _is_refused(bench: Bench, refusal: str, cause: str) -> None:
    """Nothing may take it for a rate limit on the way, since that would pause other work."""
    events: list[object] = []
    error = await bench.failure(bench.agent([{"error": refusal}], on_event=events.append).run("Go."))
    assert error.cause == cause, f"{refusal} gave {error.cause}: {error}"
    assert not [event for event in events if isinstance(event, Retry) and event.kind == "rate_limit"]


async def _outlasts(bench: Bench, failure: dict[str, object], kind: str) -> None:
    """Three failures in a row are more than any runtime is left to retry by itself."""
    agent = bench.agent([{"shell": "echo once >> log"}, failure, failure, failure, {"say": "Done."}])
    events = [event async for event in agent.stream("Go.")]
    assert getattr(events[-1], "answer", None) == "Done."
    assert {event.kind for event in events if isinstance(event, Retry)} == {kind}
    assert (bench.cwd / "log").read_text() == "once\n"
    assert (await bench.failure(bench.agent([failure], retries=0).run("Go."))).kind == kind


CHECKS: list[Check] = [
    refused_login,
    no_money,
    own_refusals,
    rate_limit,
    no_retry_after,
    server_error,
    overload,
    cut_stream,
    bad_request,
    empty_reply,
    cancel,
]
