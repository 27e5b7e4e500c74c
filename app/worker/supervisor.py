"""Keeps a worker process running beside the server."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.logs import log
from app.settings import Settings

RESTART_SECONDS = 1


@contextmanager
def supervised_worker(settings: Settings) -> Iterator[None]:
    flags = {"--data-dir": settings.data_dir, "--model": settings.model, "--dataset": settings.dataset}
    command = [sys.executable, "-P", "-m", "app.cli", "worker", "--supervised"]
    command += [f"{flag}={value}" for flag, value in flags.items() if value]
    environment = dict(os.environ)
    if settings.database_url:
        environment["MAMMOLENS_DATABASE_URL"] = settings.database_url.get_secret_value()
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as child:
                while not stopping.wait(0.2) and child.poll() is None:
                    pass
            if not stopping.wait(RESTART_SECONDS):
                log.warning("The worker stopped with status %s, and is being started again.", child.returncode)

    thread = threading.Thread(target=supervise, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def exit_with_supervisor() -> None:
    """In the worker: its standard input closes when the server ends, however that happens."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)  # Pages come before analysis.
