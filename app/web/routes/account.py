"""A reader's own password and API tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.access import accounts, audit, credentials
from app.fields import Line
from app.web.context import Db, Reader
from app.web.replies import go, render

router = APIRouter(prefix="/account")


@router.get("")
def account(request: Request, reader: Reader, db: Db) -> Response:
    return render(request, "access/account.html", tokens=credentials.tokens(db, reader), secret=None)


@router.post("/password")
def change_password(
    request: Request, current: Annotated[str, Form()], password: Annotated[str, Form()], reader: Reader, db: Db
) -> Response:
    accounts.set_password(db, accounts.authenticate(db, reader.name, current), password)
    audit.record(db, reader, "changed their password")
    return go(request, "/login")


@router.post("/tokens")
def add_token(request: Request, reader: Reader, db: Db, label: Annotated[Line, Form()] = "") -> Response:
    secret = credentials.issue(db, "token", accounts.existing(db, reader.name), label)
    audit.record(db, reader, "made an API token")
    return render(request, "access/_tokens.html", tokens=credentials.tokens(db, reader), secret=secret)


@router.delete("/tokens/{token_id}")
def revoke_token(request: Request, token_id: int, reader: Reader, db: Db) -> Response:
    for token in credentials.tokens(db, reader):
        if token.id == token_id:
            db.delete(token)
            audit.record(db, reader, "revoked an API token")
    return render(request, "access/_tokens.html", tokens=credentials.tokens(db, reader), secret=None)
