"""The server that the conformance suite's scenarios describe, on stdio: conformance_server.py REVISION.

It speaks only that revision. A tool asks its questions through `call.ask`, whichever way the revision has for it.
"""

import hashlib
import hmac
import itertools
import json
import os
import queue
import sys
import threading
import time

REVISION = sys.argv[1] if __name__ == "__main__" else None
IS_STATELESS = REVISION == "2026-07-28"
META = "io.modelcontextprotocol/"
INFO = {"name": "conformance-fixture", "version": "1"}
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "logging": {},
    "completions": {},
}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
SILENCE = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA="
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "This is the content of the static text resource."},
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
STATE_KEY = os.urandom(16)

TOOLS, PROMPTS = {}, {}
session, listeners, answers = {"capabilities": {}}, {}, {}
question_ids, writing = itertools.count(1), threading.Lock()


class Error(Exception):
    """Its arguments are the code, the message and, if any, the data."""


class InputRequired(Exception):
    """Its argument is the result."""


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def seal(text):
    return f"{hmac.new(STATE_KEY, text.encode(), hashlib.sha256).hexdigest()}.{text}"


class Call:
    def __init__(self, params):
        self.params, self.meta = params, params.get("_meta", {})
        self.capabilities = self.meta.get(META + "clientCapabilities", session["capabilities"])

    def log(self, message):
        if not IS_STATELESS or META + "logLevel" in self.meta:
            send(method="notifications/message", params={"level": "info", "data": message})

    def ask(self, **questions):
        """The answers, under the questions' keys."""
        needed = {question["method"].split("/")[0] for question in questions.values()} - self.capabilities.keys()
        if needed:
            raise Error(-32021, "Missing capability", {"requiredCapabilities": {name: {} for name in needed}})
        if not IS_STATELESS:
            return {key: ask_now(question) for key, question in questions.items()}
        state = self.params.get("requestState", seal("{}"))
        earlier = state.partition(".")[2]
        if state != seal(earlier):
            raise Error(-32602, "The request state was altered")
        given = self.params.get("inputResponses") or {}
        known = json.loads(earlier) | {key: answer for key, answer in given.items() if isinstance(answer, dict)}
        if missing := {key: question for key, question in questions.items() if key not in known}:
            state = seal(json.dumps(known))
            raise InputRequired({"resultType": "input_required", "inputRequests": missing, "requestState": state})
        return {key: known[key] for key in questions}


def ask_now(question):
    question_id = next(question_ids)
    answers[question_id] = queue.Queue()
    send(id=question_id, **question)
    answer = answers[question_id].get()
    if "error" in answer:
        raise Error(-32603, answer["error"]["message"])
    return answer["result"]


def announce(kind):
    method = f"notifications/{kind}/list_changed"
    if not IS_STATELESS:
        send(method=method)
    for listener, wanted in list(listeners.items()):
        if wanted.get(f"{kind}ListChanged"):
            send(method=method, params={"_meta": {META + "subscriptionId": listener}})
    return "Announced."


def text(words):
    return {"type": "text", "text": words}


def embedded(uri, words):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": words}}


def form(message, **fields):
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in fields.items()}
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}


def sample(prompt):
    messages = [{"role": "user", "content": text(prompt)}]
    return {"method": "sampling/createMessage", "params": {"messages": messages, "maxTokens": 100}}


def options(*titles):
    return [{"const": f"value{number}", "title": title} for number, title in enumerate(titles, 1)]


def tool(name, does, **properties):
    """`does(call, **arguments)` returns a result, a list of content, or text."""
    schema = {"type": "object", "properties": properties}
    TOOLS[name] = {"name": name, "description": f"The scenario's {name}", "inputSchema": schema}, does


def asking(name, **questions):
    tool(name, lambda call: f"Answered, state-ok: {json.dumps(call.ask(**questions))}")


def prompt(name, does, *arguments):
    declared = [{"name": argument, "required": True} for argument in arguments]
    PROMPTS[name] = {"name": name, "description": f"The scenario's {name}", "arguments": declared}, does


def with_logging(call):
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"]:
        call.log(message)
        time.sleep(0.05)
    return "Logged."


def with_progress(call):
    for progress in [0, 50, 100] if "progressToken" in call.meta else []:
        params = {"progressToken": call.meta["progressToken"], "progress": progress, "total": 100}
        send(method="notifications/progress", params=params)
        time.sleep(0.05)
    return "Finished."


def in_two_rounds(call):
    return json.dumps([call.ask(step1=NAME), call.ask(step2=form("Your favourite colour?", color="string"))])


def within_capabilities(call):
    questions = {"sampling": sample("Say hello"), "elicitation": NAME}
    return json.dumps(call.ask(**{key: question for key, question in questions.items() if key in call.capabilities}))


NAME, CONFIRM = form("What is your name?", name="string"), form("Please confirm", ok="boolean")
ROOTS, STRING = {"method": "roots/list", "params": {}}, {"type": "string"}
CHOICES = ["option1", "option2", "option3"]

tool("test_simple_text", lambda _: "This is a simple text response for testing.")
tool("test_image_content", lambda _: [IMAGE])
tool("test_audio_content", lambda _: [{"type": "audio", "data": SILENCE, "mimeType": "audio/wav"}])
tool("test_embedded_resource", lambda _: [embedded("test://embedded-resource", "Embedded.")])
tool("test_multiple_content_types", lambda _: [text("Three kinds:"), IMAGE, embedded("test://mixed", "Embedded.")])
tool("test_error_handling", lambda _: {"isError": True, "content": [text("This tool always fails.")]})
tool("test_tool_with_logging", with_logging)
tool("test_logging_tool", with_logging)
tool("test_tool_with_progress", with_progress)
tool("test_trigger_tool_change", lambda _: announce("tools"))
tool("test_trigger_prompt_change", lambda _: announce("prompts"))
tool("test_custom_header", lambda _, region="": region, region=STRING | {"x-mcp-header": "Region"})
tool("test_sampling", lambda call, prompt: json.dumps(call.ask(reply=sample(prompt))), prompt=STRING)
tool(
    "test_elicitation",
    lambda call, message: json.dumps(call.ask(user=form(message, username="string", email="string"))),
    message=STRING,
)
asking(
    "test_elicitation_sep1034_defaults",
    user=form(
        "Check the defaults",
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
)
asking(
    "test_elicitation_sep1330_enums",
    user=form(
        "Choose",
        untitledSingle={"type": "string", "enum": CHOICES},
        titledSingle={"type": "string", "oneOf": options("First Option", "Second Option", "Third Option")},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": {"type": "string", "enum": CHOICES}},
        titledMulti={"type": "array", "items": {"anyOf": options("First Choice", "Second Choice", "Third Choice")}},
    ),
)
asking("test_missing_capability", reply=sample("Say hello"))
asking("test_streaming_elicitation", user_name=NAME)
asking("test_input_required_result_elicitation", user_name=NAME)
asking("test_input_required_result_sampling", capital_question=sample("What is the capital of France?"))
asking("test_input_required_result_list_roots", client_roots=ROOTS)
asking("test_input_required_result_request_state", confirm=CONFIRM)
asking("test_input_required_result_tampered_state", confirm=CONFIRM)
asking("test_input_required_result_multiple_inputs", user_name=NAME, greeting=sample("Say hello"), client_roots=ROOTS)
tool("test_input_required_result_multi_round", in_two_rounds)
tool("test_input_required_result_capabilities", within_capabilities)

prompt("test_simple_prompt", lambda _: [text("This is a simple prompt for testing.")])
prompt("test_prompt_with_arguments", lambda _, arg1, arg2: [text(f"arg1='{arg1}', arg2='{arg2}'")], "arg1", "arg2")
prompt("test_prompt_with_embedded_resource", lambda _, resourceUri: [embedded(resourceUri, "Embedded.")], "resourceUri")
prompt("test_prompt_with_image", lambda _: [IMAGE, text("Please analyze the image above.")])
prompt(
    "test_input_required_result_prompt",
    lambda call: [text(json.dumps(call.ask(user_context=form("Which context?", context="string"))))],
)


def perform(table, params):
    if params["name"] not in table:
        raise Error(-32602, f"Unknown name: {params['name']}")
    return table[params["name"]][1](Call(params), **params.get("arguments", {}))


def call_tool(params):
    result = perform(TOOLS, params)
    return result if isinstance(result, dict) else {"content": [text(result)] if isinstance(result, str) else result}


def read_resource(params):
    uri = params["uri"]
    if uri.startswith("test://template/"):
        return {"contents": [{"uri": uri, "mimeType": "text/plain", "text": f"Data for ID: {uri.split('/')[3]}"}]}
    if uri not in RESOURCES:
        raise Error(-32602 if IS_STATELESS else -32002, "Resource not found", {"uri": uri})
    return {"contents": [{"uri": uri, **RESOURCES[uri]}]}


def initialize(params):
    session["capabilities"] = params["capabilities"]
    return {"protocolVersion": REVISION, "capabilities": CAPABILITIES, "serverInfo": INFO}


TEMPLATE = {"uriTemplate": "test://template/{id}/data", "name": "template"}
METHODS = {
    "tools/list": lambda _: {"tools": [definition for definition, _ in TOOLS.values()]},
    "tools/call": call_tool,
    "prompts/list": lambda _: {"prompts": [definition for definition, _ in PROMPTS.values()]},
    "prompts/get": lambda params: {
        "messages": [{"role": "user", "content": part} for part in perform(PROMPTS, params)]
    },
    "resources/list": lambda _: {"resources": [{"uri": uri, "name": uri, "description": uri} for uri in RESOURCES]},
    "resources/templates/list": lambda _: {"resourceTemplates": [TEMPLATE]},
    "resources/read": read_resource,
    "completion/complete": lambda _: {"completion": {"values": ["paris", "park"], "hasMore": False}},
}
if IS_STATELESS:
    about = {"supportedVersions": [REVISION], "capabilities": CAPABILITIES, "_meta": {META + "serverInfo": INFO}}
    METHODS["server/discover"] = lambda _: about
else:
    METHODS["initialize"] = initialize
    METHODS |= dict.fromkeys(["ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"], lambda _: {})


def answer(request_id, method, params):
    try:
        if method not in METHODS:
            raise Error(-32601, "Method not found")
        result = METHODS[method](params)
        is_cacheable = method.endswith(("list", "read", "discover"))
        hints = {"resultType": "complete"} | ({"ttlMs": 60_000, "cacheScope": "public"} if is_cacheable else {})
        send(id=request_id, result=result | hints if IS_STATELESS else result)
    except InputRequired as question:
        send(id=request_id, result=question.args[0])
    except Error as error:
        send(id=request_id, error=dict(zip(["code", "message", "data"], error.args, strict=False)))


def serve():
    for message in map(json.loads, sys.stdin):
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            answers[message["id"]].put(message)
        elif method == "notifications/cancelled":
            listeners.pop(params["requestId"], None)
        elif method == "subscriptions/listen" and IS_STATELESS:
            acknowledgement = {
                "_meta": {META + "subscriptionId": message["id"]},
                "notifications": params["notifications"],
            }
            send(method="notifications/subscriptions/acknowledged", params=acknowledgement)
            listeners[message["id"]] = params["notifications"]
        elif "id" in message:
            threading.Thread(target=answer, args=(message["id"], method, params), daemon=True).start()


if __name__ == "__main__":
    serve()
