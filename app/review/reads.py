"""A reader's assessment of a case: blind, after seeing the model, signed, and added to."""

from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.access import audit
from app.cases.results import is_revealed, revealed_output
from app.errors import Conflict
from app.fields import Birads, Paragraph
from app.store.database import take_turn
from app.store.tables import Case, Read, User, now
from app.templating import SIDE_WORDS
from ml.errors import InputError


class Assessment(BaseModel):
    birads_right: Birads = ""
    birads_left: Birads = ""
    density: Literal["", "a", "b", "c", "d"] = ""
    impression: Paragraph = ""
    recommendation: Paragraph = ""
    sign: bool = False
    based_on: str = Field("", max_length=40)
    """The `stamp` of the reader's reads when the form was opened."""


def own(case: Case, reader: User) -> list[Read]:
    return [read for read in case.reads if read.author_id == reader.id]


def visible(case: Case, reader: User) -> list[Read]:
    """The reader's own, and once the case is revealed, those that others have signed."""
    revealed = is_revealed(case, reader)
    return [read for read in case.reads if read.author_id == reader.id or (revealed and read.signed)]


def stamp(case: Case, reader: User) -> str:
    mine = own(case, reader)
    return f"{mine[-1].id}.{mine[-1].version}" if mine else ""


def next_kind(case: Case, reader: User) -> str:
    if not is_revealed(case, reader):
        return "blind"
    return "addendum" if any(read.signed for read in own(case, reader)) else "read"


def save(db: Session, case: Case, reader: User, assessment: Assessment) -> Read:
    """A blind read and an addendum are final as soon as they are saved. A read can change until it is signed."""
    take_turn(db)
    if assessment.based_on != stamp(case, reader):
        raise Conflict("Your read was saved from another tab or window. Copy what you need, then reload this page.")
    kind, mine = next_kind(case, reader), own(case, reader)
    fields = assessment.model_dump(exclude={"sign", "based_on"})
    signing = kind == "addendum" or (assessment.sign and kind == "read")
    if signing or kind == "blind":
        _check_complete(case, assessment)
    if kind == "read" and mine and mine[-1].kind == "read":
        read = mine[-1]
        read.version, read.saved = read.version + 1, now()
    else:
        read = Read(case_id=case.id, author_id=reader.id, kind=kind)
    for name, value in fields.items():
        setattr(read, name, value)
    if signing:
        output = revealed_output(case, reader)
        read.signed = now()
        read.pinned = {
            "results": [result.id for view in output.views.values() for result in view.results],
            "breasts": [asdict(breast) for breast in output.breasts],
            "bundles": output.bundles,
        }
    db.add(read)
    audit.record(db, reader, f"{'signed' if signing else 'saved'} a read", case.id)
    db.flush()
    db.expire(case, ["reads"])
    return read


def _check_complete(case: Case, assessment: Assessment) -> None:
    given = {"R": assessment.birads_right, "L": assessment.birads_left}
    if missing := [
        SIDE_WORDS[side].lower() for side in "RL" if not given[side] and any(image.side == side for image in case.views)
    ]:
        raise InputError(f"Give a BI-RADS category for the {' and the '.join(missing)} breast.")
    if not any(given.values()):
        raise InputError("Give a BI-RADS category for at least one breast.")
