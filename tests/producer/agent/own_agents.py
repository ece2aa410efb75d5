"""A user's own Agent Framework agent and chat client, for a worker to serve."""

import agent_framework as af


class Counter(af.BaseAgent):
    def run(self, messages=None, *, stream=False, session=None, **_):
        async def updates():
            session.state["turns"] = session.state.get("turns", 0) + 1
            text = f"Turn {session.state['turns']}: {messages[-1].text}"
            yield af.AgentResponseUpdate(contents=[af.Content.from_text(text)], role="assistant")

        return af.ResponseStream(updates(), finalizer=af.AgentResponse.from_updates)


class Toucher(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    def _inner_get_response(self, *, messages, stream, options, **_):
        async def updates():
            call = af.Content.from_function_call("1", "shell", arguments={"command": "touch touched"})
            content = af.Content.from_text("Touched.") if messages[-1].role == "tool" else call
            yield af.ChatResponseUpdate(role="assistant", contents=[content])

        return self._build_response_stream(updates())


class Bare(af.BaseChatClient):
    _inner_get_response = Toucher._inner_get_response


def adder():
    from inspan.agent_framework import LiteLLMChatClient

    return LiteLLMChatClient("openai/gpt-4.1").as_agent(tools=[af.tool(lambda a, b: a + b, name="add")])


def cautious():
    return Toucher().as_agent(tools=[af.tool(lambda command: "", name="shell", approval_mode="always_require")])
