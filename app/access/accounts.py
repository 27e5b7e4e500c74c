"""Readers and administrators."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.access import audit, credentials, passwords
from app.errors import Conflict, NotFound
from app.store.columns import now
from app.store.database import take_turn
from app.store.tables import User
from ml.errors import InputError


def everyone(db: Session) -> Sequence[User]:
    return db.scalars(select(User).order_by(User.key)).all()


def named(db: Session, name: str) -> User | None:
    return db.scalar(select(User).filter_by(key=name.strip().casefold()))


def existing(db: Session, name: str) -> User:
    if (user := named(db, name)) is None:
        raise NotFound(f"There is no account named {name}.")
    return user


def create(db: Session, name: str, password: str | None, *, admin: bool = False, actor: User | str = "") -> User:
    """Without a password, the account can use API tokens only."""
    if not 0 < len(name.strip()) <= 80:
        raise InputError("A name has 1 to 80 characters.")
    password_hash = "" if password is None else passwords.hashed(password, name)
    take_turn(db)
    if named(db, name):
        raise Conflict(f"There is already an account named {name}.")
    user = User(name=name.strip(), key=name.strip().casefold(), password_hash=password_hash, admin=admin)
    db.add(user)
    db.flush()
    audit.record(db, actor or user, f"created the account {user.name}, as {user.role}")
    return user


def set_password(db: Session, user: User, password: str, actor: User | str) -> None:
    user.password_hash, user.password_set = passwords.hashed(password, user.name), now()
    credentials.revoke_all(db, user)
    audit.record(db, actor, f"set the password of {user.name}, which ended their sessions and tokens")


def set_role(db: Session, user: User, role: str, actor: User | str) -> None:
    take_turn(db)
    before, had_one = user.role, _has_administrator(db)
    user.admin, user.disabled = role == "administrator", role == "disabled"
    if had_one and not _has_administrator(db):
        raise Conflict(f"{user.name} is the only administrator. Make another one first.")
    if "disabled" in (before, role):
        credentials.revoke_all(db, user)
    if role != before:
        audit.record(db, actor, f"changed the role of {user.name} from {before} to {role}")


def add_token(db: Session, user: User, label: str, days: int, actor: User | str) -> str:
    if user.disabled:
        raise Conflict(f"The account {user.name} is disabled.")
    audit.record(db, actor, f"made an API token for {user.name}, for {days} days")
    return credentials.issue(db, "token", user, label, days)


def setup_secret(db: Session) -> str | None:
    """A new one-time secret that creates the administrator; None once there is one."""
    credentials.revoke_all(db, None)
    return None if _has_administrator(db) else credentials.issue(db, "setup", None)


def check_setup(db: Session, secret: str) -> None:
    if credentials.find(db, "setup", secret) is None or _has_administrator(db):
        raise NotFound(
            "This set-up link has been used or replaced. Sign in, or use the link that the server last printed."
        )


def set_up(db: Session, secret: str, name: str, password: str) -> User:
    take_turn(db)
    check_setup(db, secret)
    credentials.revoke_all(db, None)
    return create(db, name, password, admin=True)


def _has_administrator(db: Session) -> bool:
    return db.scalar(select(User.id).filter_by(admin=True, disabled=False).limit(1)) is not None
