"""Keeps an interpreter that has imported Salt, and forks it for each request.

Only for a shared master: on any other, it would hold old code across an upgrade.
This also runs on the Python 2 of old releases, so its types are comments.
"""

import fcntl
import os
import signal
import socket
import sys
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable  # noqa: F401, UP035

ADDRESS = "/run/harness-channel"


def serve(listener, prepare):
    # type: (socket.socket, Callable[[], Callable[[str], str]]) -> None
    os.setsid()
    log = os.open(ADDRESS + ".log", os.O_RDWR | os.O_CREAT | os.O_APPEND)
    for stream in range(3):
        os.dup2(log, stream)
    answer = prepare()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection = listener.accept()[0]
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            try:
                reply = "0" + answer(connection.makefile().read())
            except Exception:  # noqa: BLE001
                reply = "1" + traceback.format_exc()
            connection.sendall(reply.encode())
            os._exit(0)
        connection.close()


def ask(request, prepare):
    # type: (str, Callable[[], Callable[[str], str]]) -> str
    """The first caller starts the server, which gets its function from `prepare`."""
    with open(ADDRESS + ".lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not os.path.exists(ADDRESS):
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(ADDRESS)
            listener.listen(128)
            if os.fork() == 0:
                serve(listener, prepare)
            listener.close()
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(ADDRESS)
    connection.sendall(request.encode())
    connection.shutdown(socket.SHUT_WR)
    reply = connection.makefile().read()
    if not reply.startswith("0"):
        sys.exit(reply[1:] or "the channel's server ended; see " + ADDRESS + ".log")
    return reply[1:]
