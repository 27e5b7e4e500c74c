"""The one place where an error becomes a reply."""

from collections.abc import Mapping

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from sqlalchemy.exc import IntegrityError, InvalidRequestError
from starlette.exceptions import HTTPException

from app.errors import DiskFull
from app.logs import log_failure
from app.store.room import is_disk_full
from app.web.replies import render, wants_page


def failure(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if wants_page(request):
        return render(request, "error.html", status=status, message=message)
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status, headers)


def expected(request: Request, error: Exception) -> Response:
    if is_disk_full(error.__cause__):  # FastAPI reports it as a body that can't be parsed.
        error = DiskFull()
    if isinstance(error, DiskFull):
        request.app.state.site.room.note_refusal()
    if isinstance(error, HTTPException):
        return failure(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return failure(request, 422, f"{'.'.join(map(str, first['loc'][1:])) or 'The request'}: {first['msg']}.")
    return failure(request, getattr(error, "status", 422), str(error))


def unexpected(request: Request, error: Exception) -> Response:
    log_failure("A request", error)
    if is_disk_full(error):
        return expected(request, DiskFull())
    if isinstance(error, IntegrityError | InvalidRequestError):
        return failure(request, 409, "This was changed or deleted while you were saving. Reload, then try again.")
    return failure(request, 500, "Something went wrong on the server, and nothing was changed. Its log shows where.")
