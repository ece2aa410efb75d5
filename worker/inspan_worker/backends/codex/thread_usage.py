"""What the threads of one app server have spent: the agent's own, and its subagents'."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from inspan_worker.backends.protocol import Usage

KINDS = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")


class ThreadUsage:
    """Codex reports a call as it ends, and again in its thread's total after the call's tools have run.

    The first comes in time for a budget. Only the second has every call, such as a reply that was cut short.
    """

    def __init__(self, thread_id: str, model: str) -> None:
        self._own_thread = thread_id
        self._models = {thread_id: model}
        self._totals: dict[str, Counter[str]] = {thread_id: Counter()}
        self._reported: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """The calls that are not yet in the totals."""

    def read(self, method: str, params: Mapping[str, Any]) -> Iterator[Usage]:
        thread = params.get("threadId", "")
        match method, params:
            case "rawResponse/completed", {"usage": usage}:
                self._reported[thread] += _tokens(usage or {})
                yield self._usage(thread, _tokens(usage or {}))
            case "thread/tokenUsage/updated", {"tokenUsage": {"total": total, "last": last}}:
                # A subagent may begin with its parent's total.
                before = self._totals.get(thread, _tokens(total) - _tokens(last))
                self._totals[thread] = _tokens(total)
                if (spent := _tokens(total) - before) and (unreported := spent - self._reported.pop(thread, Counter())):
                    yield self._usage(thread, unreported)
            case "model/rerouted", {"toModel": model}:
                self._models[thread] = model
            case _, {"item": {"type": "subAgentActivity", "agentThreadId": subagent, "model": str(model)}}:
                self._models[subagent] = model
            case _, {"item": {"tool": "spawnAgent", "receiverThreadIds": [subagent], "model": str(model)}} if model:
                self._models[subagent] = model

    def _usage(self, thread: str, tokens: Counter[str]) -> Usage:
        read, written, cached, newly_cached = (tokens[kind] for kind in KINDS)
        model = self._models.get(thread, self._models[self._own_thread])
        return Usage(read, written, None, model, cached, newly_cached)


def _tokens(usage: Mapping[str, int]) -> Counter[str]:
    return Counter({kind: usage.get(kind, 0) for kind in KINDS})
