"""Signing in and out, and the first start."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.access import accounts, audit, credentials, passwords
from app.fields import Line
from app.site import Site
from app.store.tables import Credential, User
from app.web.context import Db, Here
from app.web.guard import COOKIE
from app.web.replies import go, render

router = APIRouter()

BROWSER_COOKIE, BROWSER_DAYS = "mammolens_browser_", 365


class Login(BaseModel):
    name: Line
    password: str = Field(max_length=1000)


@router.get("/login")
def login_page(request: Request) -> Response:
    return render(request, "access/login.html", setup=False)


@router.post("/login")
def sign_in(request: Request, login: Annotated[Login, Form()], site: Here, db: Db) -> Response:
    user = accounts.named(db, login.name)
    # A browser that has signed in before counts its own failures, even where everyone shares a proxy's address.
    browser = _known_browser(request, db, user) if user else None
    source = f"known browser {browser.id}" if browser else request.client.host if request.client else "nowhere"
    return _start_session(request, site, db, passwords.check(db, user, login.name, login.password, source))


@router.get("/setup/{secret}")
def setup_page(request: Request, secret: str, db: Db) -> Response:
    accounts.check_setup(db, secret)
    return render(request, "access/login.html", setup=True)


@router.post("/setup/{secret}")
def set_up(request: Request, secret: str, login: Annotated[Login, Form()], site: Here, db: Db) -> Response:
    return _start_session(request, site, db, accounts.set_up(db, secret, login.name, login.password))


@router.post("/logout")
def sign_out(request: Request, db: Db) -> Response:
    if session := credentials.find(db, "session", request.cookies.get(COOKIE, "")):
        db.delete(session)
    response = go(request, "/login")
    response.delete_cookie(COOKIE)
    return response


def _known_browser(request: Request, db: Session, user: User) -> Credential | None:
    found = credentials.find(db, "browser", request.cookies.get(f"{BROWSER_COOKIE}{user.id}", ""))
    return found if found and found.user_id == user.id else None


def _start_session(request: Request, site: Site, db: Session, user: User) -> Response:
    audit.record(db, user, "signed in")
    response = go(request, "/")
    secure = request.url.scheme == "https" or site.settings.public_url.startswith("https:")
    response.set_cookie(COOKIE, credentials.issue(db, "session", user), httponly=True, samesite="lax", secure=secure)
    if not _known_browser(request, db, user):
        secret, seconds = credentials.issue(db, "browser", user, days=BROWSER_DAYS), BROWSER_DAYS * 24 * 3600
        name = f"{BROWSER_COOKIE}{user.id}"
        response.set_cookie(name, secret, seconds, path="/login", httponly=True, samesite="lax", secure=secure)
    return response
