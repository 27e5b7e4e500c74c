"""The app in this process, with the worker's steps run on demand."""

import pytest
from bs4 import BeautifulSoup
from starlette.testclient import TestClient

from app.access import accounts, credentials
from app.settings import Settings
from app.site import Site
from app.web.application import create_app
from app.worker import loop as worker
from app.worker import stages
from tests.support.images import png
from tests.support.machine import new_database


class Person(TestClient):
    def __init__(self, app, site, work, name=None, admin=False):
        super().__init__(app, "http://localhost", follow_redirects=False)
        self.work = work
        if name:
            with site.session.begin() as db:
                self.headers["Authorization"] = "Bearer " + credentials.issue(
                    db, "token", accounts.create(db, name, None, admin=admin)
                )

    def send_files(self, files, **fields):
        pairs = files.items() if isinstance(files, dict) else files
        return self.post("/api/v1/cases", files=[("files", pair) for pair in pairs], data=fields)

    def case(self, case_id):
        return self.get(f"/api/v1/cases/{case_id}").json()

    def analysed(self, files=None, **fields):
        (case,) = self.send_files(files or {"L-CC.png": png()}, **fields).json()["cases"]
        self.work()
        return self.case(case["id"])

    def page(self, url, data=None):
        reply = self.get(url) if data is None else self.post(url, data=data)
        assert reply.status_code == 200, reply.text
        return BeautifulSoup(reply.text, "html.parser")

    def draw(self, image, points, key="roi-00000001", shape="box", **fields):
        return self.put(f"/api/v1/images/{image['id']}/rois/{key}", json={"shape": shape, "points": points, **fields})

    def save_read(self, case, **fields):
        stamp = self.page(f"/cases/{case['id']}/read").select_one("[name=based_on]")["value"]
        return self.post(f"/cases/{case['id']}/read", data={"based_on": stamp, "birads_left": "4B", **fields})


class Remembering:
    """The real model, asked once about each input, since most tests use the same few phantoms."""

    def __init__(self, runtime):
        self.runtime, self.answers = runtime, {}

    def __call__(self, images):
        return self._once(self.runtime, images)

    def masked(self, image, kept):
        return self._once(self.runtime.masked, image, kept)

    def _once(self, ask, *arrays):
        key = hash(tuple(array.tobytes() for array in arrays))
        if key not in self.answers:
            self.answers[key] = ask(*arrays)
        return self.answers[key]


@pytest.fixture(scope="session")
def remembering(analyzer):
    return type(analyzer)(analyzer.bundle, Remembering(analyzer.runtime))


@pytest.fixture
def site(tmp_path, analyzer):
    site = Site(Settings(data_dir=tmp_path / "data", database_url=new_database(), workers=0))
    site.bundle = analyzer.bundle
    yield site
    site.engine.dispose()


@pytest.fixture
def steps(site, remembering, decoder):
    return stages.Stages(site, remembering, decoder)


@pytest.fixture
def work(site, steps):
    def empty_the_queue():
        while worker.run_next(site, steps):
            pass

    return empty_the_queue


@pytest.fixture
def person(site, work):
    app = create_app(site)
    return lambda name=None, admin=False: Person(app, site, work, name, admin)


@pytest.fixture
def reader(person):
    return person("reader")


@pytest.fixture
def admin(person):
    return person("admin", admin=True)
