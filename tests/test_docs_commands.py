"""Every `byleave` line in the manual's shell blocks runs, as typed, at a terminal.

Each section of a page starts from a fresh home. No line is left out, but four things stand in for the reader's own:
the ids 3f9c and 1042, the browser of `login`, a loopback-only network for `serve`, and byleave itself for team.md's
`gate`, whose other user test_operations.py covers. test_packages.py runs the `uvx` and `npx` forms.
"""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from probe import plant

from harness import BINARY, OWNER, PASSPHRASE, ROOT, decision, peer, tool, until
from harness.agents import isolated
from harness.authority import Authority
from harness.oauth import fetch

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = '[[tests]]\nserver = "files"\ntool = "read_text_file"\narguments = { path = "a" }\nexpect = "allow"'
ANSWERS = {
    r"(?:[Pp]assphrase(?: of \S+)?|The same again|Value of \S+): $": PASSPHRASE,
    r"Your name[^\n]*: $": OWNER,
    r"\[y/N\] $": "y",
    r"\(press Enter\)\s*\n$": "",
    r"fails to load afterwards\.\s*\n$": None,
}
# What a command that runs until it is stopped prints once it works.
RUNNING = {r"\binbox$": "Waiting for requests", r" --follow\b": "write_file", r" serve\b": "Listening on"}


def sections():
    for page in PAGES:
        for section in re.split(r"^(?=##+ )", page.read_text(), flags=re.MULTILINE):
            text = "".join(re.findall(r"^```(?:sh|text)\n(.*?)^```", section, re.DOTALL | re.MULTILINE))
            text = re.sub(r"^gate ", "byleave ", text.replace("\\\n", " "), flags=re.MULTILINE)
            lines = re.sub(r" +#.*", "", text).splitlines()
            if any(map(is_byleaves, lines)):
                title = section.partition("\n")[0].strip("# ")
                own = [line for line in lines if is_byleaves(line) or line.startswith("cd ")]
                yield pytest.param(own, id=f"{page.relative_to(ROOT)}: {title}")


def is_byleaves(line):
    return re.search(r"(^|\| )(\w+=\S+ )*byleave ", line)


def prepare(home, script):
    """Sets up what the section takes for granted, and returns its lines with real ids in them."""
    if "cd examples/" in script:
        shutil.copytree(ROOT / "examples", home.project / "examples", ignore=shutil.ignore_patterns("*.db"))
        home.add_owner()
        return script
    if "byleave init" in script:
        entry = {"command": peer("mcp-server-filesystem"), "args": [str(home.project)]}
        plant(home.user / ".claude.json", json.dumps({"mcpServers": {"files": entry}}))
        if "--undo" in script:
            home.signed("init", "--yes")
        return script
    write_map(home, script)
    if f"person add {OWNER}" in script:
        return script
    home.apply(code=None if "login" in script else 0)
    if re.search(r"byleave log\b|3f9c", script):
        home.pair("coder", "files", grants=["files:write"])
        write_as_coder(home, "first")
    if "1042" in script:
        script = script.replace("1042", str(home.log()[-1]["id"]))
    if "kept.jsonl" in script:
        plant(home.project / "kept.jsonl", home.cli("log", "checkpoint").stdout)
    if "public-key.txt" in script:
        plant(home.project / "public-key.txt", home.cli("log", "key").stdout)
    if "chain.pem" in script:
        make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=byleave.example.com -out chain.pem -keyout key.pem"
        subprocess.run(make.split(), cwd=home.project, check=True, capture_output=True)
    if "--oidc" in script:
        home.apply(home.map_file.read_text(), f'[oauth.provider]\nissuer = "{Authority(home).url}"\nclient_id = "a"')
    return script


def write_map(home, script):
    path = '{{ effect = "{}", arguments = {{ path = "path" }} }}'.format
    files = home.mock(
        "files", tool("read_text_file", path="string"), tool("write_file", path="string", content="string")
    )
    kb = home.mock("kb", tool("search", base="string"), tool("save_note", base="string"))
    base = 'arguments = { base = "collection" }'
    home.write_map(
        'approval.wait = "0s"',
        files.stdio('scope.paths = ["~/project"]', read_text_file=path("read"), write_file=path("write")),
        kb.stdio(
            'scope.collections = ["garden", "recipes"]',
            search=f'{{ effect = "read", {base} }}',
            save_note=f'{{ effect = "write", capability = "notes", {base} }}',
        ),
        Authority(home, home.mock("wiki", tool("look"))).door(look="read") if "login" in script else "",
        EXAMPLES,
    )


def write_as_coder(home, content):
    """Returns the id of the request."""
    client = home.run("files", "--agent", "coder")
    request = decision(client.call("write_file", {"path": f"{home.project}/notes/a.md", "content": content}))["id"]
    client.close()
    return request


def type_in(home, line):
    """Runs a line in a shell, and answers what it asks."""
    keyboard, screen = pty.openpty()
    shell = ["bash", "-o", "pipefail", "-c", line]
    # `login` looks for a browser to open, and must find this one.
    browser = plant(home.root / "bin/xdg-open", "#!/bin/sh\n")
    browser.chmod(0o755)
    env = home.env | {"PATH": f"{browser.parent}:{Path(BINARY).parent}:{home.env['PATH']}"}
    terminal = {"stdin": screen, "stdout": screen, "stderr": screen, "start_new_session": True}
    process = subprocess.Popen(isolated(*shell) if " serve" in line else shell, env=env, cwd=home.project, **terminal)
    os.close(screen)
    working = next((sign for pattern, sign in RUNNING.items() if re.search(pattern, line)), None)
    shown, answered = "", 0
    try:
        while more := read(keyboard, shown):
            shown = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown + more)
            if working and working in shown:
                return
            if answer(keyboard, shown[answered:]):
                answered = len(shown)
        assert process.wait() == 0 and not working, f"{line}\n{shown}"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        os.close(keyboard)


def read(keyboard, shown):
    """Nothing once the command has ended."""
    assert select.select([keyboard], [], [], 120)[0], shown
    with contextlib.suppress(OSError):
        return os.read(keyboard, 65536).decode(errors="replace")


def answer(keyboard, shown):
    for question, words in ANSWERS.items():
        if not re.search(question, shown):
            continue
        if words is None:
            fetch(fetch(re.search(r"^  (http\S+)", shown, re.MULTILINE)[1]).onward)
            return True
        if words == PASSPHRASE:
            # What is typed before the echo is off is thrown away.
            until(lambda: not termios.tcgetattr(keyboard)[3] & termios.ECHO)
        os.write(keyboard, f"{words}\n".encode())
        return True
    return False


@pytest.mark.parametrize("lines", list(sections()))
def test_the_commands_run(home, lines):
    for number, line in enumerate(prepare(home, "\n".join(lines)).splitlines()):
        if line.startswith("cd "):
            home.project /= line.removeprefix("cd ")
        elif line.startswith("byleave run "):
            assert home.run(*line.split()[2:]).tools()
        else:
            if "3f9c" in line:
                line = line.replace("3f9c", write_as_coder(home, str(number))[:8])
            if redirected := re.search(r"> ~/(\S+)", line):
                (home.user / redirected[1]).parent.mkdir(parents=True, exist_ok=True)
            if line == "byleave inbox":
                for request in home.pending():
                    home.cli("reject", request["id"])
            type_in(home, line)
