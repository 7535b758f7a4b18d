"""Publishes calls to one minion and prints what the master receives from it.

The `salt` command is no use here: it parses arguments as YAML, exits 0 on some
failures, and sends jobs of its own to a minion that is in mid-upgrade.

This also runs on the Python 2 of old releases, so its types are comments.
"""

import json
import subprocess
import sys
import time

import resident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable  # noqa: F401, UP035

RESEND_SECONDS = 1.5


def reply_of(returned):
    # type: (dict[str, Any]) -> dict[str, Any]
    value = returned.get("return")
    # Old releases leave the code at 0 when a state fails.
    states = value.values() if isinstance(value, dict) else []
    failed_state = any(
        isinstance(state, dict) and "__run_num__" in state and state["result"] is False
        for state in states
    )
    failed = returned.get("success") is False or returned.get("retcode") or failed_state
    return {"success": not failed, "value": value}


def exchange(client, request):
    # type: (Any, dict[str, Any]) -> list[Any]
    target, calls = request["target"], request["calls"]
    resend_after = RESEND_SECONDS * request["pace"]
    client.event.connect_pub()
    replies = [None] * len(calls)  # type: list[Any]
    call_of_job = {}  # type: dict[str, int]

    def publish():
        # type: () -> None
        for index, call in enumerate(calls):
            if replies[index] is None:
                job = client.run_job(
                    [target],
                    call["call"],
                    call["args"],
                    "list",
                    timeout=30,
                    kwarg=call["kwargs"],
                    listen=True,
                )
                # There is no job when the master does not accept the target's key.
                if job:
                    call_of_job[job["jid"]] = index

    publish()
    published = time.time()
    deadline = published + request["timeout"]
    while None in replies and time.time() < deadline:
        event = client.event.get_event(wait=0.5, tag="salt/job/", full=True)
        if event and event["tag"].endswith("/ret/" + target):
            index = call_of_job.get(event["data"]["jid"])
            if index is not None:
                replies[index] = reply_of(event["data"])
        elif request["resend"] and time.time() - published > resend_after:
            publish()
            published = time.time()
    return replies


def call_targets(client, call, timeout):
    # type: (Any, dict[str, Any], int) -> dict[str, Any] | None
    """Calls every minion that a compound expression matches. Each must answer."""
    client.event.connect_pub()
    job = client.run_job(
        call["target"],
        call["call"],
        call["args"],
        "compound",
        kwarg=call["kwargs"],
        listen=True,
    )
    if not job:
        return {"success": False, "value": "no minion matches the target"}
    replies = {}  # type: dict[str, Any]
    deadline = time.time() + timeout
    while set(job["minions"]) - set(replies) or not replies:
        if time.time() > deadline:
            return None
        tag = "salt/job/" + job["jid"] + "/ret/"
        event = client.event.get_event(wait=0.5, tag=tag, full=True)
        if event:
            replies[event["data"]["id"]] = reply_of(event["data"])
    return {
        "success": all(reply["success"] for reply in replies.values()),
        "value": {name: reply["value"] for name, reply in replies.items()},
    }


def call_runner(call):
    # type: (dict[str, Any]) -> dict[str, Any]
    """Runners start through salt-run, which takes on the master's own user."""
    words = [json.dumps(value) for value in call["args"]]
    words += [key + "=" + json.dumps(value) for key, value in call["kwargs"].items()]
    runner = subprocess.Popen(
        ["salt-run", "--out=json", "--out-indent=-1", call["call"]] + words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    printed, errors = (text.decode("utf-8", "replace") for text in runner.communicate())
    try:
        value = json.loads(printed.strip().split("\n")[-1])
    except ValueError:
        return {"success": False, "value": printed + errors}
    # salt-run exits with 0 after an exception in the runner, and for an unknown one.
    is_refusal = str(value).startswith("Exception occurred in runner") or str(
        value
    ).endswith("is not available.")
    return {"success": runner.returncode == 0 and not is_refusal, "value": value}


def on_master(client, request):
    # type: (Any, dict[str, Any]) -> list[Any]
    return [
        call_targets(client, call, request["timeout"])
        if "target" in call
        else call_runner(call)
        for call in request["calls"]
    ]


def prepare():
    # type: () -> Callable[[str], str]
    import salt.client
    import salt.config

    options = salt.config.client_config("/etc/salt/master")

    def answer(request):
        # type: (str) -> str
        client = salt.client.LocalClient(mopts=options)
        parsed = json.loads(request)
        send = on_master if parsed["on_controller"] else exchange
        return json.dumps(send(client, parsed), default=repr)

    return answer


if __name__ == "__main__":
    # Salt's client prints warnings, which must not mix with the replies.
    output, sys.stdout = sys.stdout, sys.stderr
    text = json.dumps(json.load(sys.stdin))
    is_shared = json.loads(text)["shared"]
    output.write(resident.ask(text, prepare) if is_shared else prepare()(text))
