import asyncio

import openai
import pytest

from inspan_worker.backends import litellm_calls

SCRIPT = [{"tool": "look", "arguments": {"at": "sky"}}, {"say": "Blue."}]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("name", "api"), [("anthropic/claude-sonnet-5", "messages"), ("openai/gpt-4.1", "chat")])
async def test_a_real_client_reads_each_reply(name, api, stream, model):
    async def ask(*messages):
        base = model.url + "/v1" * (api == "chat")
        tools = [litellm_calls.function("look", "Look.", {"type": "object"})]
        pieces = litellm_calls.complete(name, messages, stream=stream, api_key="dummy", api_base=base, tools=tools)
        return [piece async for piece in pieces][-1].choices[0].message

    model.add("", SCRIPT)
    question = {"role": "user", "content": "Colour?"}
    called = await ask(question)
    result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": "blue"}
    assert called.tool_calls[0].function.arguments == '{"at": "sky"}'
    assert (await ask(question, called.model_dump(), result)).content == "Blue."
    assert (model.requests[-1].api, model.requests[-1].tool_results) == (api, ["blue"])


def test_the_responses_api_is_served_whole_and_streamed(model):
    model.add("", [{"say": "Blue."}])
    with openai.OpenAI(api_key="dummy", base_url=f"{model.url}/v1") as client:
        assert client.responses.create(model="m", input="Colour?").output_text == "Blue."
        with client.responses.stream(model="m", input="Colour?") as stream:
            assert stream.get_final_response().output_text == "Blue."


async def test_concurrent_conversations_each_get_the_script_with_the_longest_key(model, turn):
    model.add("task 1", [{"shell": "true"}, {"say": "one"}])
    model.add("task 12", [{"shell": "true"}, {"say": "twelve"}])
    turns = await asyncio.gather(*(turn("mini", f"Do task {number}.") for number in (1, 12, 1, 12)))
    assert [events[-1].answer for events in turns] == ["one", "twelve", "one", "twelve"]


async def test_a_prompt_without_a_script_is_an_error_that_quotes_it(turn):
    with pytest.raises(Exception, match="No script's key is in this prompt: Surprise"):
        await turn("mini", "Surprise")


def test_a_siblings_task_chooses_no_script(model):
    model.add("Paint it.", [{"say": "Painted."}])
    model.add("Sand it down first.", [{"say": "Sanded."}])
    prompt = "Paint it.\n\n<other-workstreams>\n- sand: Sand it down first.\n</other-workstreams>"
    with openai.OpenAI(base_url=f"{model.url}/v1", api_key="dummy") as client:
        assert client.responses.create(model="gpt-4.1", input=prompt).output_text == "Painted."
    assert "Sand it" in model.requests[-1].text
