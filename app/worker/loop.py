"""The worker's loop."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.atlas.pictures import cut_missing_pictures
from app.cases import custody, summary
from app.jobs import queue
from app.logs import log_failure
from app.site import Site
from app.store.tables import Job
from app.worker.stages import Stages, Store
from ml.analysis import Analyzer
from ml.errors import InputError
from ml.images.decoder import Decoder

POLL_SECONDS = 0.05
SWEEP_SECONDS = 60
MAX_ATTEMPTS = 8
"""Decoders crash in their own process, so a job that keeps outliving its worker is out of memory, or worse."""


def work(site: Site) -> None:
    with Decoder() as decoder:
        stages = Stages(site, Analyzer(site.bundle), decoder)
        with site.session.begin() as db:
            queue.add_placings(db, site.bundle.kin)
        chores, swept = cut_missing_pictures(site, decoder), -inf
        while True:
            try:
                if time.monotonic() - swept > SWEEP_SECONDS:
                    custody.recover(site)
                    site.folder.sweep(site.settings.cache_gb * 2**30)
                    swept = time.monotonic()
                if site.room.low or not (run_next(site, stages) or next(chores, False)):
                    time.sleep(POLL_SECONDS)
            except (OperationalError, OSError) as error:  # A full disk or a database that is restarting.
                log_failure("The worker's last step", error)
                time.sleep(2)


def run_next(site: Site, stages: Stages) -> bool:
    """Do the most urgent job. False if there was none."""
    with site.session() as db:
        if (job := queue.claim(db)) is None:
            return False
        if job.stage == "score":
            job.image.status = "running"
            summary.refresh(db, job.image.case)
        lease, digest = queue.Lease(job.id, job.attempts), job.image.digest
        db.commit()
        with _renewing(site, lease):
            try:
                if job.attempts > MAX_ATTEMPTS:
                    raise InputError(
                        f"{job.image.name} stopped the worker {MAX_ATTEMPTS} times. Check the server's memory."
                    )
                store = stages.run(job)
            except InputError as error:
                store = _failure(str(error))
            except OperationalError, OSError:
                db.rollback()
                queue.release(db, lease)
                db.commit()
                raise
            except Exception as error:
                log_failure(f"Job {lease.job_id}", error)
                store = _failure(
                    f"{job.image.name} could not be analysed: an internal error, which the server's log shows."
                )
            if held := queue.still_held(db, lease):
                store(db, held)
                case = held.image.case
                queue.finish(db, lease)
                summary.refresh(db, case)
            db.commit()
        if not held:  # The case may have been deleted while its pixels were being cached.
            custody.forget_unused(site, db, [digest])
    return True


def _failure(message: str) -> Store:
    def store(db: Session, job: Job) -> None:
        if job.finding:
            job.finding.error = message
        elif job.stage in ("score", "explain"):
            job.image.status, job.image.error = "failed", message

    return store


@contextmanager
def _renewing(site: Site, lease: queue.Lease) -> Iterator[None]:
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(queue.LEASE.total_seconds() / 4):
            with suppress(OperationalError), site.session.begin() as db:
                queue.renew(db, lease)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
