"""What involves a person: plans, approvals and the inbox's pages."""

import time
from functools import partial

from rig import Rig, Target, mock_map
from wide_clients import Agent, Approver, call_message, expect_text, receipt, result_of
from wide_services import WORKING_TOOLS, large_map, mock_connection, prose, shared_gateway, small_map
from wide_timing import Feature, Stopwatch, expect

# Time for a repeated call to reach the gateway and be held there.
SETTLE_SECONDS = 0.03


def plan(rig: Rig, size: int, watch: Stopwatch) -> None:
    gateway = shared_gateway(rig, small_map(mock_connection(rig)))
    agent, approver = Agent(gateway), Approver(gateway)
    for n in watch.rounds():
        calls = [{"name": "write_note", "arguments": {"text": f"step {step} of plan {n}"}} for step in range(size)]
        with watch.timing(gateway):
            request = agent.ask("byleave_plan", {"reason": "a benchmark", "calls": calls})
            approver.approve(request)
            result = result_of(agent.call("byleave_resume", {"id": request}))
        steps = result.get("_meta", {}).get("byleave/plan", {}).get("steps", [])
        expect([step["status"] for step in steps] == ["ran"] * size, result)


def queue_up(gateway: Target, count: int) -> list[str]:
    agent = Agent(gateway)
    return [agent.ask("write_note", {"text": f"waiting note {n}"}) for n in range(count)]


def approval(is_elsewhere: bool, rig: Rig, size: int, watch: Stopwatch) -> None:
    home = rig.install(small_map(mock_connection(rig)))
    gateways = [rig.serve(home) for _ in range(2 if is_elsewhere else 1)]
    agent, approver = Agent(gateways[0]), Approver(gateways[-1])
    queue_up(gateways[0], size)
    for n in watch.rounds():
        note = f"note {n}"
        request = agent.ask("write_note", {"text": note})
        agent.send("write_note", call_message("write_note", {"text": note}))
        time.sleep(SETTLE_SECONDS)
        with watch.timing(*gateways):
            approver.approve(request)
            reply = agent.receive()
        expect_text(reply, receipt(note))


def time_page(gateway: Target, watch: Stopwatch, path: str, *shown: str) -> None:
    approver = Approver(gateway)
    for _ in watch.rounds():
        with watch.timing(gateway):
            page = approver.fetch("GET", path)
        expect(all(text in page for text in shown), page)


def queue_page(rig: Rig, size: int, watch: Stopwatch) -> None:
    gateway = rig.serve(rig.install(small_map(mock_connection(rig))))
    requests = queue_up(gateway, size)
    time_page(gateway, watch, f"/requests/{requests[0]}", "waiting note 0", requests[-1])


def request_page(rig: Rig, size: int, watch: Stopwatch) -> None:
    gateway = rig.serve(rig.install(small_map(mock_connection(rig))))
    request = Agent(gateway).ask("write_note", {"text": prose(size * 1000) + "the last line"})
    time_page(gateway, watch, f"/requests/{request}", "the last line")


def map_page(rig: Rig, size: int, watch: Stopwatch) -> None:
    gateway = shared_gateway(rig, large_map(rig, size))
    time_page(gateway, watch, "/map", "write_note", f"_{size - WORKING_TOOLS - 1}")


def log_page(rig: Rig, size: int, watch: Stopwatch) -> None:
    gateway = rig.serve(rig.install(mock_map(mock_connection(rig))))
    expect_text(Agent(gateway).call("write_note", {"text": "the oldest call"}), receipt("the oldest call"))
    gateway.drive("--count", size - 1, "--warmup", 0, "--connections", 32)
    time_page(gateway, watch, "/log?tool=write_note", "the oldest call")


APPROVALS = [
    Feature("A plan of {} writes: submit, approve and run", 10, plan),
    Feature("From approval to result, with {} requests waiting", 50, partial(approval, False)),
    Feature("From approval in another process to result, with {} waiting", 50, partial(approval, True)),
    Feature("Inbox: a request, with {} waiting", 50, queue_page),
    Feature("Inbox: a request of {} kB", 100, request_page),
    Feature("Inbox: the map of {} tools", 100, map_page),
    Feature("Inbox: the oldest of {} calls in the log", 2000, log_page),
]
