"""An agent with no model, on the protocol's bare wire. It does what the last line of each prompt says."""

import json
import subprocess
import sys

MODELS = {
    "id": "model",
    "category": "model",
    "currentValue": "small",
    "options": [{"value": "small"}, {"value": "big"}],
}
session = {"model": "small", "prompts": 0}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def call_tool(name, arguments):
    (server,) = session["mcpServers"]
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    env = {variable["name"]: variable["value"] for variable in server["env"]}
    reply = subprocess.check_output([server["command"], *server["args"]], input=json.dumps(request).encode(), env=env)
    return json.loads(reply)["result"]["content"][0]["text"]


def prompt(text):
    session["prompts"] += 1
    order, _, rest = next((line[1:] for line in reversed(text.splitlines()) if line[:1] == "!"), "echo").partition(" ")
    if order == "crash":
        sys.exit("out of cheese")
    if order == "fail":
        return {"error": json.loads(rest)}
    if order == "junk":
        print("Loading...\n[1]\n{}", flush=True)
        update("agent_message_chunk", content=7)
    if order == "cost":
        update("usage_update", used=1, size=9, cost={"amount": 0.25 * session["prompts"], "currency": "USD"})
    if order == "unasked":
        update("tool_call", toolCallId="1", title="rm x", kind="execute", status="completed")
    if order == "tool":
        name, _, arguments = rest.partition(" ")
        rest = call_tool(name, json.loads(arguments))
    say({"echo": text, "model": session["model"]}.get(order, rest))
    return {"result": {"stopReason": "end_turn"}}


for line in sys.stdin:
    message = json.loads(line)
    match message.get("method"):
        case "initialize":
            send(id=message["id"], result={"protocolVersion": 1})
        case "session/new":
            session |= message["params"]
            send(id=message["id"], result={"sessionId": "s", "configOptions": [MODELS]})
        case "session/set_config_option":
            session["model"] = message["params"]["value"]
            send(id=message["id"], result={})
        case "session/prompt":
            send(id=message["id"], **prompt(message["params"]["prompt"][0]["text"]))
