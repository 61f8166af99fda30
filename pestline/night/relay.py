"""Lets the command that DVC starts for a stage hand its work to the night's running process.

DVC can only run shell commands, and a new Python takes longer to load its libraries than most
stages take. So the command calls the night on a Unix socket, and exits when the work is done.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable

ADDRESS = "PESTLINE_RELAY"  # The environment variable that names the socket.
_START, _DONE = b"?", b"!"


def hand_over_if_asked() -> None:
    """In the command. Returns only if no night is waiting to do its work."""
    if address := os.environ.get(ADDRESS):
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the work, which then ends this.
        with socket.socket(socket.AF_UNIX) as night:
            night.connect(address)
            night.sendall(_START)
            sys.exit(night.recv(1) != _DONE)


def answer(listener: socket.socket, work: Callable[[], None]) -> None:
    """In the night. Does the work when the command calls, and none after `hang_up`."""
    with listener.accept()[0] as command:
        if command.recv(1) == _START:
            work()
            command.sendall(_DONE)


def hang_up(listener: socket.socket) -> None:
    """Ends an `answer` that still waits, as it does when DVC finds the stage up to date."""
    with socket.socket(socket.AF_UNIX) as nobody:
        nobody.connect(listener.getsockname())
