"""Sessions, API tokens, known browsers and the set-up link: random secrets, of which only hashes are kept."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.store.columns import now
from app.store.tables import Credential, User

type Kind = Literal["session", "token", "browser", "setup"]

USE_RESOLUTION = timedelta(seconds=30)
TOKEN_DAYS, MAX_TOKEN_DAYS = 90, 730


def issue(db: Session, kind: Kind, user: User | None, label: str = "", days: int = TOKEN_DAYS) -> str:
    secret, made = secrets.token_hex(24), now()
    times = {"created": made, "last_used": made, "expires": made + timedelta(days=days)}
    db.add(Credential(kind=kind, digest=_digest(secret), user=user, label=label, **times))
    return secret


def find(db: Session, kind: Kind, secret: str) -> Credential | None:
    credential = db.scalar(select(Credential).filter_by(kind=kind, digest=_digest(secret)))
    return None if credential is None or credential.expired else credential


def holder(db: Session, kind: Kind, secret: str, idle: timedelta, *, active: bool) -> User | None:
    """Who a secret belongs to. A page's own polling is not `active`, and keeps no session alive."""
    credential = find(db, kind, secret)
    if credential is None or credential.user is None or credential.user.disabled:
        return None
    unused = now() - credential.last_used
    if kind == "session" and unused > idle:
        db.delete(credential)
        return None
    if active and (unused > USE_RESOLUTION or (kind == "token" and not credential.used)):
        credential.last_used = now()
    return credential.user


def tokens(db: Session, user: User) -> Sequence[Credential]:
    """A reader's own tokens, or everyone's for an administrator."""
    query = select(Credential).filter_by(kind="token").order_by(Credential.id)
    return db.scalars(query if user.admin else query.filter_by(user_id=user.id)).all()


def revoke_all(db: Session, user: User | None) -> None:
    """All of an account's, or with None the set-up link."""
    db.execute(delete(Credential).filter_by(user_id=user.id if user else None))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
