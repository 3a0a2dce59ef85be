"""Real agents, run headless against a scripted model, with loopback as their only network and dummy keys.

agent = Agent(home, "claude")
agent.connect("gw", command=[BINARY, "run"])  # or write the client's own configuration, as `init` does
transcript = agent.run([("read_text_file", {"path": "a.txt"})], allow=["gw"])
assert "hello" in transcript.results[0]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .home import BINARY, peer

AGENTS = ["claude", "codex", "gemini", "opencode"]
# Each run has a network of its own, so the ports are always free.
MODEL_PORT, GATEWAY_PORT = 8901, 8902
MODEL_URL, GATEWAY_URL = f"http://127.0.0.1:{MODEL_PORT}", f"http://127.0.0.1:{GATEWAY_PORT}"
# Claude Code and Codex otherwise begin after one second without a server's tools, which a busy machine can exceed.
WAIT_FOR_SERVERS_MS = 120_000
MODEL = str(Path(__file__).with_name("scripted_model.py"))


def isolated(*command):
    """The command with only loopback for a network. Whatever it starts ends with it."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


@dataclass
class Transcript:
    """The names offered on the first turn, each step's result as JSON text, what the client printed, and the
    conversation as the model last saw it."""

    first_tools: list[str]
    results: list[str]
    output: str
    history: str


class Agent:
    """The model is set by flags and variables, so the client's files under `home.user` are the test's to write."""

    def __init__(self, home, name):
        self.home, self.name, self.folder = home, name, home.root / f"agent-{name}"
        self.folder.mkdir(parents=True, exist_ok=True)

        # Claude Code's sandbox makes sockets here, and a socket's path may have only 107 bytes.
        self.temporary = tempfile.mkdtemp(prefix="agent-")
        home.cleanups.append(lambda: shutil.rmtree(self.temporary, ignore_errors=True))

    def connect(self, server, command=None, path="/mcp", secret=None):
        """Replaces the client's configuration with one server: a command, or a path at GATEWAY_URL."""
        url, headers = GATEWAY_URL + path, {"Authorization": f"Bearer {secret}"}
        env = {"BYLEAVE_HOME": str(self.home.folder)}
        entry = {"command": command[0], "args": command[1:], "env": env} if command else None
        if self.name == "codex":
            lines = [
                f"{key} = {inline_toml(value)}"
                for key, value in (entry or {"url": url, "http_headers": headers}).items()
            ]
            file, text = ".codex/config.toml", "\n".join([f"[mcp_servers.{server}]", *lines, ""])
        elif self.name == "opencode":
            local = {"type": "local", "command": command, "environment": env}
            entry = local if command else {"type": "remote", "url": url, "headers": headers}
            file, text = ".config/opencode/opencode.json", json.dumps({"mcp": {server: entry}})
        else:
            file = {"claude": ".claude.json", "gemini": ".gemini/settings.json"}[self.name]
            text = json.dumps({"mcpServers": {server: entry or {"type": "http", "url": url, "headers": headers}}})
        (self.home.user / file).parent.mkdir(parents=True, exist_ok=True)
        (self.home.user / file).write_text(text)

    def run(self, steps, **options):
        self.start(steps, **options)
        return self.finish()

    def start(self, steps, allow=(), serve=False, args=(), env=None, under=(), subagent_steps=()):
        """A step is the end of a tool's name, its arguments, and any shell lines that the user runs just before it.
        The client does not ask about the servers in `allow`. `serve` runs `byleave serve` at GATEWAY_URL. `args` and
        `env` go to the client, which is started by the command `under`."""
        command, variables = getattr(self, self.name)(allow)
        plan = {
            "steps": steps,
            "subagent_steps": subagent_steps,
            "command": [*under, peer(self.name), *command, *args],
            "serve": serve and [BINARY, "serve", "--listen", f"127.0.0.1:{GATEWAY_PORT}"],
            "turns": str(self.folder / "turns.jsonl"),
            "model_port": MODEL_PORT,
            "gateway_port": GATEWAY_PORT,
        }
        (self.folder / "plan.json").write_text(json.dumps(plan))
        (self.folder / "turns.jsonl").write_text("")
        with (self.folder / "output.txt").open("w") as output:
            self.process = process = subprocess.Popen(
                isolated(sys.executable, "-S", MODEL, str(self.folder / "plan.json")),
                env=self.home.env | {"TMPDIR": self.temporary} | variables | (env or {}),
                cwd=self.home.project,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.home.cleanups.append(lambda: (process.kill(), process.wait()))

    def finish(self):
        code = self.process.wait(240)
        output = (self.folder / "output.txt").read_text(errors="replace")
        turns = [json.loads(line) for line in (self.folder / "turns.jsonl").read_text().splitlines()]
        assert code == 0 and turns, f"{self.name} exited {code} after {len(turns)} turns\n{output}"
        results = [json.dumps(result) for result in turns[-1]["results"]]
        return Transcript(turns[0]["tools"], results, output, json.dumps(turns[-1]["history"]))

    def claude(self, allow):
        allowed = [word for server in allow for word in ("--allowedTools", f"mcp__{server}")]
        return ["-p", "go", *allowed], {
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "ENABLE_TOOL_SEARCH": "false",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": str(WAIT_FOR_SERVERS_MS),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def codex(self, allow):
        provider = {"name": "mock", "base_url": f"{MODEL_URL}/v1", "env_key": "MOCK_KEY", "wire_api": "responses"}
        settings = {"model": "mock", "model_provider": "mock", "model_providers.mock": provider}
        settings["mcp_optional_startup_grace_ms"] = WAIT_FOR_SERVERS_MS
        settings |= {f"mcp_servers.{server}.default_tools_approval_mode": "approve" for server in allow}
        flags = [word for key, value in settings.items() for word in ("-c", f"{key}={inline_toml(value)}")]
        return ["exec", "--skip-git-repo-check", *flags, "go"], {"MOCK_KEY": "dummy"}

    def gemini(self, allow):
        defaults = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        # In the project's settings, so that the user's stay the test's to write.
        settings = self.home.project / ".gemini/settings.json"
        settings.parent.mkdir(exist_ok=True)
        settings.write_text(json.dumps((json.loads(settings.read_text()) if settings.exists() else {}) | defaults))
        return ["-m", "gemini-2.5-flash", "-p", "go", *(["--approval-mode", "yolo"] if allow else [])], {
            "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def opencode(self, _allow):
        options = {"baseURL": f"{MODEL_URL}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}, "options": options}
        return ["run", "go"], {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "mock/m", "provider": {"mock": provider}}),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            # Before it loads a plugin it tries to install a package, for over a minute if there is no network.
            "npm_config_offline": "true",
        }


def inline_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {inline_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)
