"""Readers and administrators."""

import threading
import zlib
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.access import audit, credentials
from app.errors import Conflict, Forbidden, NotFound, Throttled
from app.store.columns import now
from app.store.database import take_turn
from app.store.tables import AuditEvent, User
from ml.errors import InputError

MIN_PASSWORD = 10
MAX_FAILURES = 5
FAILURE_WINDOW = timedelta(minutes=5)
FAILED = "failed to sign in"

_hasher = PasswordHasher()
# One check at a time bounds Argon2's memory, and stops parallel guesses from outrunning the count.
_checking = threading.Lock()


def everyone(db: Session) -> Sequence[User]:
    return db.scalars(select(User).order_by(User.key)).all()


def named(db: Session, name: str) -> User | None:
    return db.scalar(select(User).filter_by(key=name.strip().casefold()))


def existing(db: Session, name: str) -> User:
    if (user := named(db, name)) is None:
        raise NotFound(f"There is no account named {name}.")
    return user


def create(db: Session, name: str, password: str | None, *, admin: bool = False) -> User:
    """Without a password, the account can use API tokens only."""
    if not 0 < len(name.strip()) <= 80:
        raise InputError("A name has 1 to 80 characters.")
    password_hash = "" if password is None else _hash(password)
    take_turn(db)
    if named(db, name):
        raise Conflict(f"There is already an account named {name}.")
    user = User(name=name.strip(), key=name.strip().casefold(), password_hash=password_hash, admin=admin)
    db.add(user)
    db.flush()
    return user


def set_password(db: Session, user: User, password: str) -> None:
    user.password_hash = _hash(password)
    credentials.revoke_all(db, "session", user)


def set_role(db: Session, user: User, role: str) -> None:
    take_turn(db)
    had_one = _has_administrator(db)
    user.admin, user.disabled = role == "administrator", role == "disabled"
    if had_one and not _has_administrator(db):
        raise Conflict(f"{user.name} is the only administrator. Make another one first.")


def setup_secret(db: Session) -> str | None:
    """A new one-time secret that creates the administrator; None once there is one."""
    credentials.revoke_all(db, "setup", None)
    return None if _has_administrator(db) else credentials.issue(db, "setup", None)


def check_setup(db: Session, secret: str) -> None:
    if credentials.find(db, "setup", secret) is None or _has_administrator(db):
        raise NotFound(
            "This set-up link has been used or replaced. Sign in, or use the link that the server last printed."
        )


def set_up(db: Session, secret: str, name: str, password: str) -> User:
    take_turn(db)
    check_setup(db, secret)
    credentials.revoke_all(db, "setup", None)
    return create(db, name, password, admin=True)


def authenticate(db: Session, name: str, password: str) -> User:
    with _checking:
        user = named(db, name)
        # An unknown name is throttled like any other. It may be a mistyped password, so only 16 bits of it are kept.
        actor = user.name if user else f"(unknown name {zlib.crc32(name.casefold().encode()) % 2**16:04x})"
        failures = select(func.count()).select_from(AuditEvent).filter_by(case_id="", actor=actor, action=FAILED)
        if (db.scalar(failures.where(AuditEvent.at > now() - FAILURE_WINDOW)) or 0) >= MAX_FAILURES:
            raise Throttled("Too many failed attempts. Wait five minutes, then try again.")
        usable = user if user and user.password_hash and not user.disabled else None
        try:
            _hasher.verify(usable.password_hash if usable else _decoy(), password)
        except VerificationError:
            usable = None
        if usable is None:
            audit.record(db, actor, FAILED)
            db.commit()
            raise Forbidden("That name and password don't match.")
        return usable


def _has_administrator(db: Session) -> bool:
    return db.scalar(select(User.id).filter_by(admin=True, disabled=False).limit(1)) is not None


def _hash(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= 1000:
        raise InputError(f"A password needs at least {MIN_PASSWORD} characters, and at most 1,000.")
    return _hasher.hash(password)


@cache
def _decoy() -> str:
    """Makes an unknown name take as long as a wrong password."""
    return _hasher.hash("")
