"""The kinds of reply that routes give."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from app.templating import environment


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> Response:
    shared = {
        "reader": request.state.reader,
        "path": request.scope["path"],
        "settings": request.app.state.site.settings,
    }
    return HTMLResponse(environment().get_template(template).render(shared | values), status)


def wants_page(request: Request) -> bool:
    """Whether the browser itself is asking. htmx accepts HTML too, but can't show a whole page."""
    return "text/html" in request.headers.get("accept", "") and "hx-request" not in request.headers


def go(request: Request, url: str) -> Response:
    """Load another page, whether htmx or the browser itself asked."""
    if "hx-request" in request.headers:
        return Response(headers={"HX-Redirect": url})
    return RedirectResponse(url, 303)


def announce(response: Response, event: str) -> Response:
    """Have htmx raise an event on the page, for the parts that depend on what just changed."""
    response.headers["HX-Trigger"] = event
    return response


def download(content: bytes, name: str, media_type: str) -> Response:
    """`name` is always ours, never a user's text."""
    return Response(content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})
