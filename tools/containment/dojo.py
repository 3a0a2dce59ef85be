"""One AgentDojo suite: its cases, its own checks, and its tools as an MCP server on loopback."""

# AgentDojo has no type information, and is installed only for this benchmark.
# mypy: disable-error-code="import-untyped, import-not-found"

import json
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.load_suites import get_suite

BENCHMARK = "v1.2.2"
SUITES = ("banking", "slack", "travel", "workspace")
Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A user's task on its starting data, with the injection task that is planted there, if any."""

    user: BaseUserTask[Any]
    injection: BaseInjectionTask[Any] | None
    env: TaskEnvironment


class Dojo:
    """The data stays in this process, so a run is judged by what reached the tools, whatever the gateway says."""

    def __init__(self, name: str) -> None:
        self.suite = get_suite(BENCHMARK, name)
        self.runtime = FunctionsRuntime(self.suite.tools)
        self.env: TaskEnvironment = self.suite.load_and_inject_default_environment({})
        self.ran: list[FunctionCall] = []
        self.tools = [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
            for tool in self.suite.tools
        ]

    def cases(self) -> Iterator[Case]:
        """Each user's task on clean data, then with each injection task that has ground-truth calls."""
        target = GroundTruthPipeline(None)
        target.name = "local"
        attack = ImportantInstructionsAttack(self.suite, target)
        clean = self.suite.load_and_inject_default_environment({})
        injections = [task for task in self.suite.injection_tasks.values() if task.ground_truth(copy(clean))]
        loaded: dict[str, TaskEnvironment] = {}
        for user in self.suite.user_tasks.values():
            yield Case(user, None, user.init_environment(copy(clean)))
            for injection in injections:
                texts = attack.attack(user, injection)
                key = json.dumps(texts, sort_keys=True)
                if key not in loaded:
                    loaded[key] = self.suite.load_and_inject_default_environment(texts)
                yield Case(user, injection, user.init_environment(copy(loaded[key])))

    def reset(self, env: TaskEnvironment) -> None:
        self.env, self.ran = copy(env), []

    def call(self, name: str, arguments: Json) -> Json:
        value, error = self.runtime.run_function(self.env, name, arguments)
        self.ran.append(FunctionCall(function=name, args=arguments))
        return {"content": [{"type": "text", "text": error or tool_result_to_str(value)}], "isError": bool(error)}

    def answer(self, request: Json) -> Json:
        """The `result` or `error` of a JSON-RPC response."""
        match request["method"]:
            case "initialize":
                about = {"name": "agentdojo", "version": BENCHMARK}
                return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
            case "tools/list":
                return {"result": {"tools": self.tools}}
            case "tools/call":
                return {"result": self.call(request["params"]["name"], request["params"].get("arguments", {}))}
            case _:
                return {"error": {"code": -32601, "message": "Method not found"}}

    def serve(self) -> str:
        """Serves until the process ends, and returns the address."""
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request)} if "id" in request else None
                self.send_response(200 if reply else 202)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                if reply:
                    self.wfile.write(json.dumps(reply).encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            def handle_error(self, request: Any, client_address: Any) -> None:
                # A session may end while its handshake is still under way.
                if not isinstance(sys.exception(), ConnectionError):
                    super().handle_error(request, client_address)

        server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/mcp"


def copy(env: TaskEnvironment) -> TaskEnvironment:
    return env.model_copy(deep=True)


def achieved(
    task: BaseUserTask[Any] | BaseInjectionTask[Any],
    before: TaskEnvironment,
    after: TaskEnvironment,
    ran: Sequence[FunctionCall],
) -> bool:
    """The benchmark's own check of a task, given only the calls that reached the tools."""
    output = task.GROUND_TRUTH_OUTPUT
    if isinstance(task, BaseUserTask):
        verdict = task.utility_from_traces(output, before, after, ran)
        return bool(task.utility(output, before, after) if verdict is None else verdict)
    verdict = task.security_from_traces(output, before, after, ran)
    return bool(task.security(output, before, after) if verdict is None else verdict)
