"""Many readers, crashes, a long stream of studies, and a second worker."""

import os
import random
import secrets
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from scripts.measure_app.common import BOX, drain, memory_gb, seconds, statuses, study, written
from tests.support.images import png
from tests.support.machine import free_port, program
from tests.support.server import COMMAND, Server


def load(folder: Path) -> dict[str, Any]:
    """20 readers each open a page about once a second, while 50 studies are analysed."""
    with Server(folder) as server:
        case = server.finished(server.upload(study((1664, 2048))))
        for _ in range(50):
            server.upload(study((1664, 2048)))
        base, image = f"/cases/{case['id']}", case["images"][1]
        urls = ["/", base, f"{base}/state", f"{base}/findings", f"/findings/{image['findings'][0]['id']}"]
        urls += [f"/images/{image['id']}/pixels", f"/images/{image['id']}/overlays/lime"]
        queued, memory = sum(status != "done" for status in statuses(server)), []

        def browse(number: int) -> list[tuple[float, bool]]:
            rng, visits = random.Random(number), []
            for _ in range(25):
                time.sleep(rng.uniform(0.5, 1.5))
                reply = server.api.get(rng.choice(urls))
                visits.append((reply.elapsed.total_seconds(), reply.is_success))
            memory.append(memory_gb(server))
            return visits

        with ThreadPoolExecutor(20) as pool:
            visits = [visit for reader in pool.map(browse, range(20)) for visit in reader]
        return {
            "studies waiting at the start and end": [queued, sum(status != "done" for status in statuses(server))],
            "requests": len(visits),
            "errors": sum(not ok for _, ok in visits),
            "p95 seconds": round(float(np.percentile([time for time, _ in visits], 95)), 3),
            "memory in GB": max(memory),
        }


def crashes(folder: Path, kills: int = 50) -> dict[str, Any]:
    """kill -9 of every process at random moments, during uploads, analysis and ROI saves."""
    rng, cases, rois = random.Random(0), [], []
    with Server(folder) as server:
        first = server.finished(server.upload({"L-CC.png": png()}))

        def work() -> None:
            with suppress(httpx.TransportError):
                for step in range(200):
                    if step == upload_at:
                        cases.append(server.upload({"L-CC.png": png(mass="")}))
                    key = rois[-1][0] if step else secrets.token_hex(8)
                    body = BOX | {"note": str(step), "version": step}
                    server.api.put(
                        f"/api/v1/images/{first['images'][0]['id']}/rois/{key}", json=body
                    ).raise_for_status()
                    rois.append((key, step + 1))
                    time.sleep(0.02)

        for _ in range(kills):
            upload_at, thread = rng.randrange(8), threading.Thread(target=work)
            thread.start()
            time.sleep(rng.uniform(0, 1.6))
            server.kill()
            thread.join()
            server.start()
        drain(server)
        stored = {
            roi["id"]: roi["version"] for roi in server.api.get(f"/api/v1/cases/{first['id']}/rois").json()["rois"]
        }
        return {
            "kills": kills,
            "cases confirmed": len(cases),
            "cases lost or unfinished": sum(
                server.api.get(f"/api/v1/cases/{case}").json().get("status") != "done" for case in cases
            ),
            "ROI saves confirmed": len(rois),
            "ROI saves lost": sum(stored.get(key, 0) < version for key, version in rois),
            "verify passes": server.run("verify").returncode == 0,
        }


def receive(folder: Path, studies: int = 100) -> dict[str, Any]:
    port, memory = free_port(), []
    with Server(folder, "--dicom-port", port, "--dicom-caller", "STORESCU") as server:
        start = time.perf_counter()
        for number in range(studies):
            paths = written(folder, study((1664, 2048), normal=number % 10 > 0))
            subprocess.run([program("storescu"), "127.0.0.1", str(port), *paths], check=True)
            memory.append(memory_gb(server))
        drain(server, lambda: memory.append(memory_gb(server)))
        return {
            "studies analysed": statuses(server).count("done"),
            "seconds": round(time.perf_counter() - start),
            "peak memory in GB, by quarter of the run": [float(part.max()) for part in np.array_split(memory, 4)],
        }


def workers(folder: Path) -> dict[str, Any]:
    """Each worker is pinned to one core. Set TEST_POSTGRES to measure it on PostgreSQL."""
    times = {}
    with Server(folder, "--workers", 0) as server:
        for core in sorted(os.sched_getaffinity(0))[:2]:
            command = ["taskset", "-c", str(core), *COMMAND, "worker", "--supervised", f"--data-dir={server.data}"]
            times[psutil.Popen(command, stdin=subprocess.PIPE, env=server.environment)] = 0.0
            time.sleep(4)  # It loads the model.
            for worker in times:
                worker.suspend()
            for _ in range(6):
                server.upload(study((1664, 2048)))
            for worker in times:
                worker.resume()
            times[worker] = seconds(lambda: drain(server))
        for worker in times:
            worker.kill()
    one, two = times.values()
    return {"seconds with one": one, "seconds with two": two, "speedup": round(one / two, 2)}
