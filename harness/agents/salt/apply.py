"""Applies a state tree to one minion, and prints a report on each state."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from masking import Mask
from render_errors import errors_of, sls_file

Request = dict[str, Any]
Entry = dict[str, Any]


class Refusal(Exception):
    """Salt's messages on why the tree cannot be applied."""


class Silence(Refusal):
    """The minion did not return in time."""


def through_master(request: Request, function: str, args: list[str], **how: Any) -> Any:
    # Imported late: it takes a second that a masterless run has no use for.
    import channel
    import salt.client

    call = {"call": function, "args": args, "kwargs": how["kwargs"]}
    is_ping = function == "test.ping"
    seconds = min(how["seconds"], request["patience"]) if is_ping else how["seconds"]
    [reply] = channel.exchange(
        salt.client.LocalClient(),
        {
            "target": request["target"],
            "timeout": seconds,
            "resend": is_ping,
            "pace": request["pace"],
            "calls": [call],
        },
    )
    if reply is None:
        raise Silence(f"no return from {function}: timed out after {seconds:.0f} s")
    return reply["value"]


def locally(request: Request, function: str, args: list[str], **how: Any) -> Any:
    with tempfile.NamedTemporaryFile("r") as output:
        ran = subprocess.run(
            [
                *("salt-call", "--local", "--out=json", f"--out-file={output.name}"),
                f"--file-root={request['tree']}",
                f"--pillar-root={request['pillar']}",
                function,
                *args,
                *(f"{key}={json.dumps(value)}" for key, value in how["kwargs"].items()),
            ],
            capture_output=True,
            text=True,
            check=False,
        )
        text = Path(output.name).read_text(encoding="utf-8")
    if not text:
        raise Refusal(f"salt-call {function} exited {ran.returncode}\n{ran.stderr}")
    return json.loads(text)["local"]


def converge(request: Request, pillars: list[Any]) -> dict[str, Any]:
    """Adds the minion's pillar to `pillars` as soon as it is known."""
    deadline = time.monotonic() + request["timeout"]
    send = locally if request["masterless"] else through_master

    def call(function: str, args: list[str], kwargs: dict[str, Any]) -> Any:
        seconds = deadline - time.monotonic()
        return send(request, function, args, kwargs=kwargs, seconds=seconds)

    def mapping(function: str, args: list[str], kwargs: dict[str, Any]) -> Any:
        """Whatever its exit code, Salt gives a list or a text in place of a result."""
        value = call(function, args, kwargs)
        if not isinstance(value, dict):
            raise Refusal(*(value if isinstance(value, list) else [value]))
        return value

    names = [",".join(request["states"])] if request["states"] else []
    if not request["masterless"]:
        # A minion misses what is sent while it reconnects, and the rest is sent only once.
        call("test.ping", [], {})
    if not request["again"]:
        mapping("saltutil.sync_all", [], {})
    # Salt 3008 returns asterisks unless told otherwise, and older releases refuse the word.
    pillar = call("pillar.items", [], {"unmask": True})
    pillars.append(pillar if isinstance(pillar, dict) else call("pillar.items", [], {}))
    if not request["again"]:
        show = "state.show_sls" if names else "state.show_highstate"
        if not mapping(show, names, request["options"]) and not names:
            # Salt takes a top file that it cannot render for one without a match.
            try:
                top = call("slsutil.renderer", ["salt://top.sls"], {})
            except Refusal as refusal:
                top = refusal
            _, failed, cause = str(top).rpartition("SaltRenderError: ")
            raise Refusal(
                f"Rendering the top file failed: {cause}"
                if failed
                else f"no top file gives {request['target']} any state"
            )
    result: dict[str, Any] = mapping("state.apply", names, request["options"])
    return result


def state_of(key: str, result: dict[str, Any], root: str) -> Entry:
    module, state_id, *_, function = key.split("_|-")
    comment, changes = result.get("comment"), result.get("changes")
    comment = "\n".join(map(str, comment)) if isinstance(comment, list) else comment
    diff = changes.get("diff") if isinstance(changes, dict) else None
    return {
        "id": str(result.get("__id__", state_id)),
        "kind": f"{module}.{function}",
        "file": sls_file(root, result["__sls__"]) if result.get("__sls__") else None,
        # None is what a state gives in test mode, where nothing was proved.
        "ok": result.get("result") is True,
        "changed": bool(changes),
        "skipped": str(comment).startswith("One or more requisite failed"),
        "comment": str(comment or ""),
        "changes": str(diff or json.dumps(changes, default=repr)) if changes else "",
    }


def report(request: Request) -> dict[str, Any]:
    pillars = [request["options"].get("pillar")]
    try:
        results = converge(request, pillars)
    except Refusal as refusal:
        messages = list(map(str, refusal.args))
        errors = errors_of(messages, request["tree"], request["pillar"])
        timed_out = isinstance(refusal, Silence)
        errors = Mask(*pillars).over(errors)
        return {"errors": errors, "states": [], "timed_out": timed_out}
    ordered = sorted(results.items(), key=lambda item: item[1].get("__run_num__", 0))
    states = [state_of(*item, request["tree"]) for item in ordered]
    return {"states": Mask(*pillars).over(states)}


if __name__ == "__main__":
    # Salt's client prints warnings, which must not mix with the report.
    stdout, sys.stdout = sys.stdout, sys.stderr
    json.dump(report(json.load(sys.stdin)), stdout)
