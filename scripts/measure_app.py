"""Times a real server on loopback, and prints JSON. Every loop is bounded, and all data is generated.

python -m scripts.measure_app speed | load | crashes | receive | workers
"""

import json
import os
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np
import psutil
import pydicom
from playwright.sync_api import sync_playwright
from sqlalchemy import insert

from app.settings import Settings
from app.site import Site
from app.store.tables import Case, now
from ml.images.geometry import resize
from ml.images.phantom import phantom
from ml.images.read import read_image
from tests.support.images import dicom, png
from tests.support.machine import free_port, wait_for
from tests.support.server import COMMAND, Server, mammolens

VIEWS = [("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO")]
BOX = {"shape": "box", "points": [[10, 10], [90, 90]]}
SHOWN = """async () => {
  const counts = {".base[href]": 4, ".overlays [display=inline][href]": 4, ".breast": 2};
  while (Object.entries(counts).some(([selector, count]) => document.querySelectorAll(selector).length < count))
    await new Promise(requestAnimationFrame);
}"""
BREASTS = [
    phantom(side, view, mass="spiculated" * (side == "L"), seed=seed)[0] >> 4 for seed, (side, view) in enumerate(VIEWS)
]


def study(size: tuple[int, int], *, normal: bool = False) -> dict[str, bytes]:
    """Four views with a mass in one breast unless normal. One random pixel keeps any cache from recognising them."""
    shared, files = {"StudyInstanceUID": pydicom.uid.generate_uid(), "PatientID": secrets.token_hex(4)}, {}
    breasts = [BREASTS[0], BREASTS[0][:, ::-1], BREASTS[2], BREASTS[2][:, ::-1]] if normal else BREASTS
    for (side, view), breast in zip(VIEWS, breasts, strict=True):
        pixels = resize(breast, size)
        pixels[size[1] // 2, size[0] // 2] += random.randrange(50)
        files[f"{side}-{view}.dcm"] = dicom(pixels, ImageLaterality=side, ViewPosition=view, **shared)
    return files


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(median(times), 3)


def memory_gb(server: Server) -> float:
    return round(sum(process.memory_info().rss for process in server.processes) / 2**30, 2)


def statuses(server: Server) -> list[str]:
    return [case["status"] for case in server.api.get("/api/v1/cases?limit=500").json()["cases"]]


def drain(server: Server, sample: Callable[[], Any] = lambda: None) -> None:
    def finished() -> bool:
        time.sleep(0.25)
        sample()
        return set(statuses(server)) <= {"done", "failed"}

    wait_for(finished, 1200)


def add_cases(server: Server, count: int) -> None:
    site = Site(Settings(data_dir=server.data, database_url=server.environment["MAMMOLENS_DATABASE_URL"] or None))
    rows = [
        {
            "id": secrets.token_hex(8),
            "created": now() - timedelta(minutes=n + 1),
            "title": f"Case {n}",
            "search_text": f"case {n}",
        }
        | {"status": "done", "score": random.random()}
        for n in range(count)
    ]
    with site.session.begin() as db:
        db.execute(insert(Case), rows)


def speed(folder: Path) -> dict[str, Any]:
    server, files = Server(folder), study((3328, 4096))
    (folder / "study").mkdir()
    for name, content in files.items():
        (folder / "study" / name).write_bytes(content)
    one = folder / "study" / "L-CC.dcm"
    found: dict[str, Any] = {
        "--help": seconds(lambda: mammolens("--help"), 3),
        "analyze one image": seconds(lambda: mammolens("analyze", one)),
        "analyze the study": seconds(lambda: mammolens("analyze", one.parent)),
        "ready to serve": seconds(server.start),
    }
    try:
        server.finished(server.upload({"warm-up.png": png(mass="")}))
        start = time.perf_counter()
        case = server.upload(files)
        found["upload"] = round(time.perf_counter() - start, 3)
        wait_for(
            lambda: all(view["score"] is not None for view in server.api.get(f"/cases/{case}/state").json()["views"])
        )
        found["upload to scores"] = round(time.perf_counter() - start, 3)
        wait_for(lambda: not server.api.get(f"/cases/{case}/state").json()["pending"])
        found["upload to all overlays"] = round(time.perf_counter() - start, 3)
        found["first PDF"] = seconds(lambda: server.api.get(f"/api/v1/cases/{case}/report.pdf").raise_for_status())
        found |= in_browser(server, case)
        found["memory in GB"] = memory_gb(server)
        for total, added in ((10_000, 10_000), (100_000, 90_000)):
            add_cases(server, added)
            queries = {
                "newest": {},
                "by score": {"sort": "score"},
                "unread": {"status": "unread"},
                "search": {"text": "nobody"},
            }
            found[f"worklist of {total}"] = {
                name: seconds(lambda query=query: server.api.post("/worklist", data=query).raise_for_status(), 7)  # type: ignore[misc]
                for name, query in queries.items()
            }
    finally:
        server.kill()
    return found | {"decoding over bare pydicom": decoding(one)}


def decoding(path: Path) -> dict[str, float]:
    ratios, copy = {}, path.with_name("copy")
    for syntax in (pydicom.uid.ExplicitVRLittleEndian, pydicom.uid.JPEGLSLossless):
        dataset = pydicom.dcmread(path)
        if syntax.is_compressed:
            dataset.compress(syntax)
        dataset.save_as(copy)
        ratios[syntax.name] = round(
            seconds(lambda: read_image(copy), 5) / seconds(lambda: pydicom.dcmread(copy).pixel_array, 5), 2
        )
    return ratios


def in_browser(server: Server, case: str) -> dict[str, float]:
    painted = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(
            viewport={"width": 1920, "height": 1080}, extra_http_headers={"Authorization": f"Bearer {server.token}"}
        )

        def show() -> None:
            page.goto(f"{server.url}/cases/{case}", wait_until="commit")
            page.evaluate(SHOWN)
            page.evaluate(painted)

        def switch() -> None:
            page.keyboard.press(next(keys))
            page.evaluate(painted)

        def explain() -> None:
            page.keyboard.press("x")
            page.mouse.click(820, 300)
            page.wait_for_selector("#finding .neighbour")

        keys = iter("23123")
        page.goto(server.url)
        found = {"case shown": seconds(show, 3)}
        page.wait_for_load_state("networkidle")
        return found | {"overlay switched": seconds(switch, 5), "explain here": seconds(explain)}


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
            files = study((1664, 2048), normal=number % 10 > 0)
            for name, content in files.items():
                (folder / name).write_bytes(content)
            subprocess.run(["storescu", "127.0.0.1", str(port), *files], cwd=folder, check=True)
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measures: list[Callable[[Path], dict[str, Any]]] = [speed, load, crashes, receive, workers]
        print(json.dumps({measure.__name__: measure for measure in measures}[sys.argv[1]](Path(scratch)), indent=1))
