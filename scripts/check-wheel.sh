#!/usr/bin/env bash
# Installs a built wheel in a clean environment outside the checkout, then serves and analyses with it.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null && wait; rm -rf "$work"' EXIT
cd "$work"

uv=${UV:-uv}
"$uv" venv --quiet --python "$(cat "$repo/.python-version")" venv
"$uv" build --quiet --wheel --python venv --out-dir . "$repo"
"$uv" pip install --quiet --python venv --only-binary :all: \
  --constraints "$repo/requirements.lock" --excludes "$repo/requirements.excluded" mammolens-*.whl
venv/bin/mammolens serve --port 0 >serve.log &
server=$!
TOKEN=$(venv/bin/mammolens token check) venv/bin/python - <<'PYTHON'
import os, re, time
from pathlib import Path

import httpx


def wait(test):
    for _ in range(600):
        if found := test():
            return found
        time.sleep(0.1)
    raise SystemExit("Timed out")


url = wait(lambda: re.search(r"http://[\d.:]+", Path("serve.log").read_text()))[0]
client = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"}, timeout=60)
case = client.post("/sample").headers["location"]
wait(lambda: client.get(f"/api/v1{case}").json()["status"] == "done")
for path in (case, "/model", "/static/js/room/main.js", f"/api/v1{case}/report.pdf"):
    client.get(path).raise_for_status()
PYTHON
venv/bin/mammolens analyze data/originals >/dev/null
echo "The wheel serves and analyses."
