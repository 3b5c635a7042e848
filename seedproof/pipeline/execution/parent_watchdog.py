"""A watchdog for child processes, because a killed parent cannot terminate them."""

import os
import threading
import time
from contextlib import suppress

import psutil


def exit_with_parent(parent: int) -> None:
    """Exit this process soon after the process with the ID `parent` exits."""
    threading.Thread(target=_watch_parent, args=(parent,), daemon=True).start()


def exit_with_dvc() -> None:
    """In a DVC stage, exit when DVC does. DVC starts the stage through a shell."""
    if "DVC_STAGE" in os.environ:
        with suppress(psutil.Error):
            shell = parent = psutil.Process(os.getppid())
            if {"-c", "/c"} & set(shell.cmdline()):
                parent = shell.parent() or shell
            exit_with_parent(parent.pid)


def _watch_parent(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
