"""After any sequence of actions by three users, every snapshot renders as it did when it was taken."""

import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import select

from app.exports.report import report_pdf
from app.review.snapshots import Reported
from app.store.tables import Read
from tests.support.images import ELSEWHERE, breast, dicom, on_mass

someone, one_of = st.integers(0, 2), st.integers(0, 5)


def test_every_snapshot_renders_as_it_did(site, person):
    people = [person("first"), person("second"), person("admin", admin=True)]
    studies, kinds = itertools.count(), set()

    class Site(RuleBasedStateMachine):
        @initialize(blind=st.booleans())
        def upload(self, blind):
            self.study = {"StudyInstanceUID": f"1.2.{next(studies)}", "PatientID": "A1"}
            self.case = people[0].analysed({"a.dcm": dicom(**self.study)}, blind=blind)
            self.rendered, self.blind_rows, self.keys = {}, [], itertools.count()
            self.draw(0, 0, on_mass())
            self.read(0, "4B", sign=True)

        def pick(self, who, number):
            images = people[who].case(self.case["id"])["images"]
            return images[number % len(images)]

        def act(self, reply):
            assert reply.status_code < 500, reply.text

        @rule(who=someone, birads=st.sampled_from(["1", "5"]), sign=st.booleans())
        def read(self, who, birads, sign):
            self.act(people[who].save_read(self.case, birads_left=birads, birads_right=birads, sign=sign))

        @rule(who=someone, number=one_of, points=st.sampled_from([on_mass(), ELSEWHERE]))
        def draw(self, who, number, points):
            key = f"roi-{self.case['id']}-{next(self.keys)}"
            self.act(people[who].draw(self.pick(who, number), points, key))

        @rule(who=someone, delete=st.booleans())
        def change_rois(self, who, delete):
            for roi in people[who].get(f"/api/v1/cases/{self.case['id']}/rois").json()["rois"]:
                url = f"/api/v1/images/{roi['image_id']}/rois/{roi['id']}?version={roi['version']}"
                self.act(people[who].delete(url) if delete else people[who].put(url, json=roi | {"points": ELSEWHERE}))

        @rule(who=someone, number=one_of, verdict=st.sampled_from(["accept", "reject"]))
        def judge(self, who, number, verdict):
            for finding in self.pick(who, number).get("findings", []):
                self.act(people[who].post(f"/findings/{finding['id']}/verdict", data={"verdict": verdict}))

        @rule(who=someone, number=one_of, side=st.sampled_from("LR"))
        def correct(self, who, number, side):
            self.act(people[who].correct(self.case, self.pick(who, number), side))

        @rule(who=someone, side=st.sampled_from("LR"), pathology=st.sampled_from(["", "benign", "malignant"]))
        def record_truth(self, who, side, pathology):
            self.act(people[who].record_truth(self.case, side, pathology))
            for finding in self.pick(2, 0).get("findings", []):
                self.act(people[2].post(f"/admin/findings/{finding['id']}/atlas", data={"pathology": pathology}))

        @rule(who=someone, side=st.sampled_from("LR"))
        def send_a_view(self, who, side):
            people[who].analysed({"b.dcm": dicom(breast(mass="")[0], ImageLaterality=side, **self.study)})

        @rule(who=someone)
        def analyse_again(self, who):
            people[who].analyse_again(self.case)

        @invariant()
        def snapshots_stand(self):
            with site.session() as db:
                for read in db.scalars(select(Read).filter_by(case_id=self.case["id"])):
                    if read.snapshot:
                        pdf = report_pdf(site, db, Reported([read.snapshot.view], signed=True))
                        now = pdf, read.snapshot.overlaps
                        assert self.rendered.setdefault(read.id, now) == now
                        kinds.add(read.kind)

    run_state_machine_as_test(
        Site, settings=settings(max_examples=6, stateful_step_count=12, suppress_health_check=list(HealthCheck))
    )
    assert kinds >= {"blind", "read"}
