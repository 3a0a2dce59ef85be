"""Runs a real client against a scripted model: scripted_model.py PLAN.json. See agents.py, which starts it.

The model speaks the APIs of Anthropic, OpenAI (Responses and Chat) and Gemini. A request that holds N tool results
gets step N. After the last step, or when the request offers no tools, it gets plain text. A conversation whose
user says SUBTASK is a subagent's, and has steps of its own.
"""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PLAN = json.loads(Path(sys.argv[1]).read_text())
DONE = "All done."


def objects_in(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from objects_in(child)


def offered_tools(request):
    """The namespace and name of each."""
    for tool in request.get("tools") or []:
        if tool.get("type") == "namespace":
            yield from ((tool["name"], inner["name"]) for inner in tool["tools"])
        else:
            declared = tool.get("functionDeclarations") or [tool.get("function", tool)]
            yield from ((None, inner.get("name") or inner.get("type", "")) for inner in declared)


def tool_results(request):
    def is_result(node):
        kinds = ("tool_result", "function_call_output")
        return node.get("type") in kinds or node.get("role") == "tool" or "functionResponse" in node

    return list(filter(is_result, objects_in([request.get(key) for key in ("messages", "input", "contents")])))


def is_of_subagent(request):
    messages = objects_in([request.get(key) for key in ("messages", "input", "contents")])
    prompts = [node for node in messages if node.get("role") == "user" and not tool_results({"messages": node})]
    return "SUBTASK" in json.dumps(prompts)


def next_call(steps, tools, results):
    done = len(results)
    if not tools or done >= len(steps):
        return None
    wanted, arguments, *meanwhile = steps[done]
    for line in meanwhile:
        subprocess.run(line, shell=True, check=True)
    # Codex gives each terminal a random number.
    if arguments.get("session_id") == "LAST_SESSION":
        arguments["session_id"] = int(re.findall(r"session ID (\d+)", json.dumps(results))[-1])
    matches = [tool for tool in tools if tool[1] == wanted] or [tool for tool in tools if tool[1].endswith(wanted)]
    namespace, name = matches[0] if matches else (None, wanted)
    return {"id": f"call_{done}", "namespace": namespace, "name": name, "arguments": arguments}


def anthropic(call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    if call:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_responses(call):
    item = {"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if call:
        item = {"type": "function_call", "call_id": call["id"], "name": call["name"]}
        item["arguments"] = json.dumps(call["arguments"])
        item |= {"namespace": call["namespace"]} if call["namespace"] else {}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def openai_chat(call):
    delta = {"content": DONE}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        delta = {"tool_calls": [{"index": 0, "id": call["id"], "type": "function", "function": function}]}
    return [
        {"id": "c", "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": "c", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]},
        "[DONE]",
    ]


def gemini(call):
    part = {"functionCall": {"name": call["name"], "args": call["arguments"]}} if call else {"text": DONE}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint = self.path.split("?")[0].rsplit("/", 1)[1]
        if endpoint.endswith(("count_tokens", "countTokens")):
            return self.reply("application/json", '{"input_tokens":1,"totalTokens":1}')
        tools, results = list(offered_tools(request)), tool_results(request)
        steps = PLAN["subagent_steps"] if is_of_subagent(request) else PLAN["steps"]
        if tools and steps is PLAN["steps"]:
            with open(PLAN["turns"], "a") as turns:
                history = [request.get(key) for key in ("messages", "input", "contents")]
                turn = {"tools": [name for _, name in tools], "results": results, "history": history}
                print(json.dumps(turn), file=turns)
        call = next_call(steps, tools, results)
        if endpoint.endswith(":generateContent"):
            return self.reply("application/json", json.dumps(gemini(call)[0]))
        api = {"messages": anthropic, "responses": openai_responses, "completions": openai_chat}.get(endpoint, gemini)
        self.reply("text/event-stream", "".join(map(event, api(call))))

    def reply(self, content_type, text):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


assert not any(name.startswith(("eth", "en", "wl")) for _, name in socket.if_nameindex()), "not in a namespace"
threading.Thread(
    target=ThreadingHTTPServer(("127.0.0.1", PLAN["model_port"]), Model).serve_forever, daemon=True
).start()
if PLAN["serve"]:
    gateway = subprocess.Popen(PLAN["serve"])
    while gateway.poll() is None and not is_listening(PLAN["gateway_port"]):
        time.sleep(0.02)
sys.exit(subprocess.call(PLAN["command"]))
