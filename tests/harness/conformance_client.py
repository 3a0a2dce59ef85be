"""What the conformance suite runs as its client: the gateway, with this script for the person and the agent.

Each scenario's tools are named here, because a listing of our own would count as the gateway's.
"""

import contextlib
import json
import os
import sys
import tempfile

from harness import Home, RpcError
from harness.oauth import fetch, log_in

URL = sys.argv[-1]
SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
MAX_SIGN_INS = 3
BAD_HEADERS = (
    "empty_header object_header array_header null_header number_header duplicate_same_case duplicate_diff_case"
)
BAD_NAMES = "space_in_name colon_in_name non_ascii_name control_char_name"
CALLS = {
    "tools_call": {"add_numbers": {"a": 2, "b": 3}},
    "request-metadata": {},
    "sep-2322-client-request-state": {
        f"test_mrtr_{name}": {} for name in ("echo_state", "no_state", "unrelated", "no_result_type")
    },
    "http-standard-headers": {"test_headers": {}, "my-hyphenated-tool": {}},
    # The gateway refuses a null that the schema forbids. The scenario accepts an omitted argument in its place.
    "http-custom-headers": {
        call["name"]: {name: value for name, value in call["arguments"].items() if value is not None}
        for call in CONTEXT.get("toolCalls", [])
    },
    "json-schema-2020-12-preservation": {"json_schema_2020_12_tool": {}, "json_schema_echo": {}},
    "http-invalid-tool-headers": {"valid_tool": {"region": "us-west1"}}
    | {f"invalid_{name}": {} for name in f"{BAD_HEADERS} {BAD_NAMES}".split()},
    "json-schema-ref-no-deref": {"lookup_user": {"id": "1"}},
}.get(SCENARIO, {"test-tool": {}})


def oauth_settings(home):
    settings = {"client_metadata_url": "https://conformance-test.local/client-metadata.json"}
    if "client_id" in CONTEXT:
        metadata = URL.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
        issuer = CONTEXT.get("issuer") or fetch(metadata).json["authorization_servers"][0]
        key, given = ("private_key", "private_key_pem") if "private_key_pem" in CONTEXT else ["client_secret"] * 2
        home.signed("secret", "set", "client", more=CONTEXT[given])
        settings = {"client_id": CONTEXT["client_id"], "issuer": issuer, key: "${secret:client}"}
    if "client-credentials" in SCENARIO:
        settings["grant"] = "client_credentials"
    return [f"oauth.{key} = {json.dumps(value)}" for key, value in settings.items()]


def use_server(home):
    """Returns all that byleave said."""
    applied = home.apply(code=None)
    said = applied.stdout + applied.stderr
    if applied.returncode != 0 or "byleave login" in said:
        return said
    answer = {"action": "accept", "content": {"confirmed": True}}
    client = home.run("server", capabilities={"elicitation": {}}, answer=lambda *_: answer)
    requests = [("tools/call", {"name": name, "arguments": arguments}) for name, arguments in CALLS.items()]
    if SCENARIO == "http-standard-headers":
        requests += [("resources/read", {"uri": each["uri"]}) for each in client.request("resources/list")["resources"]]
        requests += [("prompts/get", {"name": each["name"]}) for each in client.request("prompts/list")["prompts"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        schema = client.tools()["json_schema_2020_12_tool"]["inputSchema"]
        requests = [("tools/call", {"name": "json_schema_echo", "arguments": {"schema": schema}})]
    for method, params in requests:
        try:
            said += json.dumps(client.request(method, params))
        except RpcError as error:
            said += str(error)
    return said


with tempfile.TemporaryDirectory() as folder, contextlib.closing(Home(folder)) as home:
    home.add_owner()
    rows = [f'tools.{json.dumps(name)} = {{ effect = "read" }}' for name in CALLS]
    home.write_map(
        "[servers.server]", f'url = "{URL}"\nresources = ["*"]\nprompts = ["*"]', *oauth_settings(home), *rows
    )
    for _ in range(MAX_SIGN_INS):
        print(said := use_server(home))
        if "byleave login" not in said:
            break
        code, output = log_in(home, "server")
        if code != 0:
            sys.exit(output)
