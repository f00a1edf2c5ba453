"""Where the worker can run."""

import sys


def check_system() -> None:
    """Its sockets and its refit process need what only Unix has."""
    if sys.platform == "win32":
        raise OSError("this command needs Linux or macOS; on Windows, use WSL or Docker")
