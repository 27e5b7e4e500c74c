"""Choosing a password, and checking one against guesses."""

import threading
import zlib
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.access import audit
from app.errors import Forbidden, Throttled
from app.store.columns import now
from app.store.tables import AuditEvent, User
from ml.errors import InputError

MIN_LENGTH, MAX_LENGTH = 10, 1000
MIN_STRENGTH = 2
"""On zxcvbn's scale: more than a million guesses."""
MAX_FAILURES = 5
FAILURE_WINDOW = timedelta(minutes=5)

_hasher = PasswordHasher()
# One check at a time bounds Argon2's memory, and stops parallel guesses from outrunning the count.
_checking = threading.Lock()


def hashed(password: str, name: str) -> str:
    from zxcvbn import zxcvbn  # Its word lists are slow to load, and seldom needed.

    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise InputError(f"A password needs at least {MIN_LENGTH} characters, and at most {MAX_LENGTH:,}.")
    rated = zxcvbn(password[:72], [name, *name.split(), "mammolens", "mammography"])
    if rated["score"] < MIN_STRENGTH:
        why = rated["feedback"]["warning"]
        raise InputError(
            " ".join(filter(None, ["That password is too easy to guess.", why, "Try a few unrelated words."]))
        )
    return _hasher.hash(password)


def check(db: Session, user: User | None, name: str, password: str, source: str) -> User:
    """Failures are counted for each source apart, so that one person's guesses never lock another out."""
    with _checking:
        # An unknown name is throttled like any other. It may be a mistyped password, so only 16 bits of it are kept.
        actor = user.name if user else f"(unknown name {zlib.crc32(name.casefold().encode()) % 2**16:04x})"
        failed, since = f"failed to sign in from {source}", now() - FAILURE_WINDOW
        if user and user.password_set:
            since = max(since, user.password_set)
        failures = select(func.count()).select_from(AuditEvent).filter_by(case_id="", actor=actor, action=failed)
        if (db.scalar(failures.where(AuditEvent.at > since)) or 0) >= MAX_FAILURES:
            raise Throttled("Too many failed attempts from here. Wait five minutes, then try again.")
        usable = user if user and user.password_hash and not user.disabled else None
        try:
            _hasher.verify(usable.password_hash if usable else _decoy(), password)
        except VerificationError:
            usable = None
        if usable is None:
            audit.record(db, actor, failed)
            db.commit()
            raise Forbidden("That name and password don't match.")
        return usable


@cache
def _decoy() -> str:
    """Makes an unknown name take as long as a wrong password."""
    return _hasher.hash("")
