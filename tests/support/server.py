"""A real `mammolens serve` on loopback."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from tests.support.machine import free_port, new_database, wait_for

COMMAND = [sys.executable, "-m", "app.cli"]


def mammolens(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


class Server:
    def __init__(self, folder, *flags, **environment):
        self.data, self.log, self.flags, self.port = folder / "data", folder / "server.log", flags, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {**os.environ, "MAMMOLENS_DATABASE_URL": new_database() or "", **environment}
        self.token = self.run("token", "script").stdout.strip()
        self.api = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60, trust_env=False
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.api.close()

    def run(self, *arguments, **options):
        return mammolens(*arguments, "--data-dir", self.data, env=self.environment, **options)

    def start(self):
        command = [*COMMAND, "serve", f"--port={self.port}", f"--data-dir={self.data}", *map(str, self.flags)]
        with self.log.open("a") as log:
            self.process = psutil.Popen(command, stdout=log, stderr=log, env=self.environment)

        def healthy():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return self.api.get("/healthz").is_success

        wait_for(healthy)

    @property
    def processes(self):
        return [self.process, *self.process.children(recursive=True)]

    @property
    def setup_link(self):
        return re.findall(r"http\S+/setup/\w+", self.log.read_text())[-1]

    def kill(self):
        for process in self.processes if self.process.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def upload(self, files, **fields):
        reply = self.api.post("/api/v1/cases", files=[("files", item) for item in files.items()], data=fields)
        return reply.raise_for_status().json()["cases"][0]["id"]

    def finished(self, case_id):
        def done():
            case = self.api.get(f"/api/v1/cases/{case_id}").json()
            return case["status"] in ("done", "failed") and case

        return wait_for(done)
