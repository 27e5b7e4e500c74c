"""The PDF report. Text reaches the template only as JSON data, so it can never be markup."""

import json
import shutil
from functools import cache

import typst
from sqlalchemy.orm import Session

from app.errors import Conflict
from app.exports.report_pictures import Pictures
from app.exports.report_text import Section
from app.resources import resource
from app.review.snapshots import Reported
from app.site import Site
from app.wording import NOTICE


@cache
def _fonts() -> typst.Fonts:
    """The machine's own, and a vendored last resort that has a glyph for nearly every script."""
    return typst.Fonts(font_paths=[resource("static") / "vendor"])


def report_pdf(site: Site, db: Session, reported: Reported, *, anonymous: bool = False) -> bytes:
    views, signed = reported.views, reported.signed
    if views[0].pending and not signed:
        raise Conflict("This case is still being analysed. Try again when it is done.")
    with site.folder.workspace() as folder:
        pictures = Pictures(site, db, folder, anonymous=anonymous)
        sections = [Section(view, pictures, signed=signed, anonymous=anonymous).content() for view in views]
        content = json.dumps({"notice": NOTICE, "sections": sections})
        source = shutil.copy(resource("templates") / "report.typ", folder)
        return typst.compile(str(source), root=str(folder), font_paths=_fonts(), sys_inputs={"report": content})
