"""Publishes calls to one minion and prints what the master receives from it.

The `salt` command is no use here: it parses arguments as YAML, exits 0 on some
failures, and sends jobs of its own to a minion that is in mid-upgrade.

This also runs on the Python 2 of old releases, so its types are comments.
"""

import json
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


def prepare():
    # type: () -> Callable[[str], str]
    import salt.client
    import salt.config

    options = salt.config.client_config("/etc/salt/master")

    def answer(request):
        # type: (str) -> str
        client = salt.client.LocalClient(mopts=options)
        return json.dumps(exchange(client, json.loads(request)), default=repr)

    return answer


if __name__ == "__main__":
    # Salt's client prints warnings, which must not mix with the replies.
    output, sys.stdout = sys.stdout, sys.stderr
    text = json.dumps(json.load(sys.stdin))
    is_shared = json.loads(text)["shared"]
    output.write(resident.ask(text, prepare) if is_shared else prepare()(text))
