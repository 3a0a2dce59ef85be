"""What a confined server can see and reach, and that its processes end."""

import os
import shlex
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from probe import NO_NAMESPACES, ORDINARY_USER, PYTHON_PROBE, Probe, Site, plant, strings

from harness import BINARY, MODERN, decision, peer, status, text, tool, until

everywhere = pytest.mark.parametrize("under", [[], ORDINARY_USER, NO_NAMESPACES], ids=["self", "user", "landlock"])
with_namespaces = pytest.mark.parametrize("under", [[], ORDINARY_USER], ids=["self", "user"])
PROJECT = 'scope.paths = ["~/project"]'


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def get(url):
    return python(f"import urllib.request as r; print(r.urlopen('{url}', timeout=50).read().decode())")


def connect(address, family="AF_INET"):
    return python(f"import socket; socket.socket(socket.{family}).connect({address!r})")


@everywhere
def test_a_server_writes_only_to_its_scope(home, under):
    outside = [plant(home.user / "notes/diary.txt"), plant(home.root / "elsewhere.txt"), home.map_file]
    (home.project / "link").symlink_to(outside[0])
    probe = Probe(home, PROJECT, writes=True, under=under)

    probe.can("mkdir ~/project/new && echo made > ~/project/new/a && mv ~/project/new/a ~/project/b")
    assert (home.project / "b").read_text() == "made\n"
    for path in [*outside, home.project / "link", "/etc/shadow"]:
        probe.cannot(f"cat {path}")
    probe.cannot(f"echo x > {outside[1]}")
    probe.cannot(f"echo x > {Path(sys.prefix) / 'lib/planted'}")
    probe.can('echo x > "$TMPDIR/scratch"')


@everywhere
def test_a_server_with_no_row_that_changes_data_cannot_write(home, under):
    plant(home.project / "a.txt", "hello")
    probe = Probe(home, PROJECT, under=under)
    assert probe.can("cat a.txt") == "hello"
    for script in ["echo x > a.txt", "touch b.txt", "rm a.txt"]:
        probe.cannot(script)


@everywhere
def test_secrets_stay_hidden_inside_the_scope(home, under):
    secrets = [plant(home.user / name) for name in (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/x")]
    plant(home.user / ".config/editor/settings", "visible")
    probe = Probe(home, f"scope.paths = {strings(home.root)}", writes=True, under=under)

    assert probe.can("cat ~/.config/editor/settings") == "visible"
    for path in [*secrets, home.map_file]:
        probe.cannot(f"cat {path}")
        probe.cannot(f"echo x > {path}")
        probe.cannot(f"ln {path} ~/project/link")
    # After a move, the next run would not know what to hide.
    probe.cannot(python("import os; os.rename('../.config', '../moved')"))
    probe.can(python("import os; os.rename('../.config/editor/settings', 'settings')"))


def test_a_planted_link_opens_nothing_on_the_next_run(home):
    diary = plant(home.user / "notes/diary.txt")
    (home.user / "manager/shims").mkdir(parents=True)
    env = {"PATH": f"{home.env['PATH']}:{home.user}/manager/shims"}
    Probe(home, PROJECT, writes=True, env=env).can("ln -s ~/notes .python-version")
    Probe(home, PROJECT, writes=True, env=env).cannot(f"cat {diary}")


def test_the_private_home_lasts_and_stays_private(home):
    Probe(home).can("mkdir ~/.state && echo kept > ~/.state/a")
    assert Probe(home).can("cat ~/.state/a") == "kept\n"
    assert not (home.user / ".state").exists()


def test_namesakes_in_two_projects_share_no_private_home(home):
    Probe(home)
    server = home.map_file.read_text()
    home.write_map("")
    for name in ("one", "two"):
        home.project = plant(home.user / name / ".byleave.toml", server).parent
        home.apply()
        assert not home.run("probe").call("look", {"script": "mkdir ~/.state"})["isError"]


def test_a_registrys_password_is_not_inherited(home):
    seen = Probe(home, env={"PIP_INDEX_URL": "https://me:CANARY@packages.test/simple"}).can("env")
    assert "PIP_INDEX_URL=https://packages.test/simple" in seen and "CANARY" not in seen


@pytest.mark.parametrize("keys", ["", "sandbox = false"])
def test_the_environment_is_allowlisted(home, keys):
    probe = Probe(home, f'{keys}\nenv = {{ OWN = "given" }}', env={"API_KEY": "CANARY", "TZ": "Asia/Tokyo"})
    seen = probe.can("env")
    assert "OWN=given" in seen and "TZ=Asia/Tokyo" in seen
    assert "CANARY" not in seen and "BYLEAVE" not in seen


@with_namespaces
def test_other_processes_are_out_of_sight(home, under):
    probe = Probe(home, under=under)
    probe.cannot(f"ls /proc/{probe.client.process.pid}/environ")
    probe.cannot("cat /proc/1/environ")


@everywhere
def test_only_listed_hosts_are_reached(home, under):
    listed, other = Site(home), Site(home)
    listed.pages["/away"] = other.url
    probe = Probe(home, f"reach = {strings(listed.host)}", under=under)

    assert "hello" in probe.can(get(listed.url))
    probe.can(connect(("127.0.0.1", listed.port)))
    probe.cannot(get(other.url))
    probe.cannot(get(f"{listed.url}/away"))
    probe.cannot(connect(("127.0.0.1", other.port)))
    assert listed.requests == ["/", "/away"] and other.requests == []


def test_without_namespaces_no_other_protocol_gets_round_the_ports(home):
    probe = Probe(home, under=NO_NAMESPACES)
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        send = python(f"from socket import *; socket(type=SOCK_DGRAM).sendto(b'x', {listener.getsockname()})")
        options = {"env": home.env, "cwd": home.project, "capture_output": True, "text": True}
        is_admitted = "can send UDP to any port" in subprocess.run([*NO_NAMESPACES, BINARY, "map"], **options).stdout
        probe.attempt(send, succeeds=is_admitted)
    # MPTCP, SMC, SCTP in both its spellings, and ping. A kernel that only lacks one gives another error.
    for kind, protocol in [("STREAM", 262), ("STREAM", 256), ("STREAM", 132), ("SEQPACKET", 0), ("DGRAM", 1)]:
        opening = python(f"from socket import *; socket(AF_INET, SOCK_{kind}, {protocol})")
        assert "Operation not permitted" in probe.cannot(opening)


def test_a_name_resolves_only_when_it_is_listed(home):
    site = Site(home)
    hosts = plant(home.root / "hosts", "127.0.0.1 localhost db.internal other.internal\n")
    with_hosts = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'mount --bind {hosts} /etc/hosts && exec "$@"']
    probe = Probe(home, f'reach = ["db.internal:{site.port}"]', under=[*with_hosts, "sh"])

    probe.cannot(get(site.url))
    probe.cannot(get(f"http://other.internal:{site.port}"))
    assert site.requests == []
    assert "hello" in probe.can(get(f"http://db.internal:{site.port}"))
    until(lambda: "other.internal is not one of this server's hosts" in home.stderr_file.read_text())


def test_a_pattern_for_any_port_covers_a_site_that_starts_later(home):
    probe = Probe(home, 'reach = ["127.0.0.1:*"]')
    probe.can("true")
    assert "hello" in probe.can(get(Site(home).url))


def test_the_users_proxy_carries_only_listed_hosts(home):
    proxy = Site(home)
    probe = Probe(home, 'reach = ["listed.test"]', env={"HTTPS_PROXY": proxy.url})
    assert "403" in probe.cannot(get("https://other.test/"))
    # The stand-in knows no CONNECT, and its answer shows that it was asked.
    probe.cannot(get("https://listed.test/"))
    until(lambda: "your proxy answered 501 for listed.test:443" in home.stderr_file.read_text())


@everywhere
def test_none_of_the_users_sockets_is_reached(home, under):
    path, abstract = home.project / "s", f"\0byleave-test-{uuid.uuid4()}"
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        for listener, address in [(first, str(path)), (second, abstract)]:
            listener.bind(address)
            listener.listen()
        probe = Probe(home, PROJECT, writes=True, under=under)
        probe.cannot(connect(str(path), "AF_UNIX"))
        probe.cannot(connect(abstract, "AF_UNIX"))
    own = "from socket import *; s = socket(AF_UNIX); s.bind('own'); s.listen(); socket(AF_UNIX).connect('own')"
    probe.can(python(own))


def test_check_and_map_say_what_is_not_enforced(home):
    Probe(home, PROJECT)
    for command in ["check", "map"]:
        assert "namespaces" not in home.cli(command, code=None).stdout
        options = {"env": home.env, "cwd": home.project, "capture_output": True, "text": True}
        report = subprocess.run([*NO_NAMESPACES, BINARY, command], **options).stdout
        assert "user namespaces are not allowed here, so a server that ignores the proxy variables" in report


def processes_with(marker):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process] * (marker.encode() in (process / "cmdline").read_bytes())
        except OSError:
            pass
    return found


@pytest.mark.parametrize("ending", ["close", "kill"])
@pytest.mark.parametrize("keys, under", [("", []), ("", NO_NAMESPACES), ("sandbox = false", [])])
def test_the_whole_process_tree_ends(home, keys, under, ending):
    probe, marker = Probe(home, keys, under=under), f"600.{uuid.uuid4().int}"
    probe.can(f"(trap '' TERM; setsid sleep {marker} > /dev/null 2>&1 &)")
    until(lambda: processes_with(marker))
    probe.client.close() if ending == "close" else probe.client.process.kill()
    until(lambda: not processes_with(marker))


def test_the_server_holds_byleaves_own_pipes(home):
    probe = Probe(home)
    pipes = set(probe.can("readlink /proc/$PPID/fd/0 /proc/$PPID/fd/1").split())
    assert pipes <= {os.readlink(file) for file in Path(f"/proc/{probe.client.process.pid}/fd").iterdir()}


def test_a_failed_start_points_at_the_sandbox(home):
    settings = plant(home.user / "notes/settings.ini")
    script = plant(home.root / "server/main.py", f"open('{settings}')\n{PYTHON_PROBE.read_text()}")
    launch = f'[servers.probe]\ncommand = "{sys.executable}"\nargs = {strings(script)}'
    rows = 'tools.look = { effect = "read" }'
    home.write_map(launch, rows)
    done = home.apply(code=None)
    assert all(words in done.stdout + done.stderr for words in ("sandbox may be the cause", "sandbox = false"))
    home.apply(launch, "sandbox = false", rows)


def test_a_wrong_map_does_not_let_the_filesystem_server_out(home):
    inside, outside = plant(home.project / "inside/a.txt", "hello"), plant(home.project / "outside.txt")
    home.apply(f"""
        [servers.files]
        command = "{peer("mcp-server-filesystem")}"
        args = {strings(home.project)}
        scope.paths = {strings(inside.parent)}
        tools.read_text_file = {{ effect = "read", arguments = {{}} }}
        tools.write_file = {{ effect = "write", mode = "allow", arguments = {{}} }}
    """)
    client = home.run("files")
    assert text(client.call("read_text_file", {"path": str(inside)})) == "hello"
    read = client.call("read_text_file", {"path": str(outside)})
    written = client.call("write_file", {"path": str(outside), "content": "changed"})
    assert read["isError"] and written["isError"] and status(read) is status(written) is None
    assert outside.read_text() == "CANARY"


def test_an_approved_path_outside_the_scope_is_reached_by_that_call_alone(home):
    notes, other = plant(home.user / "notes/a.txt", "hello"), plant(home.user / "other/b.txt")
    key = plant(home.user / ".ssh/id_ed25519")
    home.apply(f"""
        approval.wait = "0s"
        [servers.files]
        command = "{peer("mcp-server-filesystem")}"
        args = {strings(home.user)}
        scope = {{ paths = ["~/project"], outside = "ask" }}
        tools.write_file = {{ effect = "write", arguments = {{ path = "path" }} }}
        tools.read_text_file = {{ effect = "read", arguments = {{ path = "path" }} }}
        # This row checks nothing, so only the sandbox stands in its way.
        tools.read_multiple_files = {{ effect = "read", arguments = {{}} }}
    """)
    client = home.run("files")

    def approved(tool, path, **more):
        request = decision(client.call(tool, {"path": str(path), **more}))["id"]
        home.approve(request)
        return client.resume(request)

    assert text(approved("read_text_file", notes)) == "hello"
    for written in (notes, home.user / "new.txt"):
        assert not approved("write_file", written, content="CANARY").get("isError")
        assert written.read_text() == "CANARY"
    assert "CANARY" not in text(approved("read_text_file", key))
    assert "CANARY" not in text(client.call("read_multiple_files", {"paths": [str(notes), str(other)]}))


@pytest.mark.parametrize("revision", [MODERN, "2025-11-25"])
def test_a_process_for_one_call_is_offered_no_questions_and_no_tasks(home, revision):
    started = "return {'resultType': 'task', 'taskId': '1', 'status': 'working'}"
    mock = home.mock("m", tool("start", started, path="string"), revision=revision)
    scope = f'scope = {{ paths = {strings(mock.folder)}, outside = "ask" }}'
    server = mock.stdio(scope, start='{ effect = "write", arguments = { path = "path" } }')
    home.apply('approval.wait = "0s"', server.replace("sandbox = false", ""))
    capabilities = {"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}
    client = home.run("m", revision=MODERN, capabilities=capabilities)
    request = decision(client.call("start", {"path": str(plant(home.user / "a.txt"))}))["id"]
    home.approve(request)
    before = len(mock.received())
    assert status(client.resume(request)) == "outcome_unknown"
    heard = "".join(message["raw"] for message in mock.received()[before:])
    assert "tools/call" in heard and "elicitation" not in heard and "/tasks" not in heard


def test_an_approved_host_is_let_through_but_not_its_redirect(home):
    approved, other = Site(home), Site(home)
    approved.pages["/away"] = other.url
    home.apply(f"""
        approval.wait = "0s"
        [servers.web]
        command = "{peer("mcp-server-fetch")}"
        args = ["--allow-private-ips", "--ignore-robots-txt"]
        scope = {{ hosts = [], outside = "ask" }}
        tools.fetch = {{ effect = "read", arguments = {{ url = "url" }} }}
    """)
    client = home.run("web")

    def fetch(url):
        request = decision(client.call("fetch", {"url": url, "raw": True}))["id"]
        home.approve(request)
        return client.resume(request)

    assert "hello" in text(fetch(approved.url))
    assert fetch(f"{approved.url}/away")["isError"]
    assert approved.requests == ["/", "/away"] and other.requests == []
