"""The list of cases, as one reader may see it."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, exists, func, select, tuple_
from sqlalchemy.orm import Session, selectinload

from app.cases.results import is_revealed, revealed_to
from app.fields import Line, Page
from app.store.tables import Case, Read, User

PAGE_SIZE = 25


class Search(BaseModel):
    text: Line = ""
    status: Literal["", "unread", "signed", "analysing", "failed", "held"] = ""
    sort: Literal["newest", "score"] = "newest"
    teaching_set: Line = ""
    page: Page = 1


@dataclass(frozen=True, slots=True)
class Entry:
    case: Case
    revealed: bool
    score: float | None
    read: str


def search(db: Session, reader: User, query: Search) -> tuple[list[Entry], bool]:
    """One page, and whether there is another."""
    filters: dict[str, ColumnElement[bool]] = {
        "unread": ~_read_by(reader),
        "signed": exists().where(Read.case_id == Case.id, Read.signed.is_not(None)),
        "analysing": Case.status.in_(("queued", "running")),
        "failed": Case.status == "failed",
        "held": Case.held != "",
    }
    chosen = _in_set(query.teaching_set).options(selectinload(Case.images), selectinload(Case.reads))
    chosen = chosen.where(*(Case.search_text.contains(word, autoescape=True) for word in query.text.casefold().split()))
    if query.status:
        chosen = chosen.where(filters[query.status])
    parts = [_newest_first(chosen)]
    if query.sort == "score":  # Two queries, so that each follows an index. Withheld scores sort as if absent.
        scored = revealed_to(reader) & Case.score.is_not(None)
        parts = [chosen.where(scored).order_by(Case.score.desc(), Case.id), _newest_first(chosen.where(~scored))]
    found: list[Case] = []
    skip = (query.page - 1) * PAGE_SIZE
    for part in parts:
        found += db.scalars(part.offset(skip).limit(PAGE_SIZE + 1 - len(found)))
        if len(found) > PAGE_SIZE:
            break
        skip = 0 if found else skip - (db.scalar(select(func.count()).select_from(part.subquery())) or 0)
    return [entry(case, reader) for case in found[:PAGE_SIZE]], len(found) > PAGE_SIZE


def entry(case: Case, reader: User) -> Entry:
    revealed = is_revealed(case, reader)
    mine = any(read.author_id == reader.id for read in case.reads)
    read = "signed" if any(read.signed for read in case.reads) else "read" if mine else ""
    return Entry(case, revealed, case.score if revealed else None, read)


def older_than(db: Session, after: Case | None, count: int) -> list[Case]:
    """For the API's paging, which new arrivals must not shift."""
    return list(db.scalars(_newest_first(_before(select(Case), after)).options(selectinload(Case.reads)).limit(count)))


def first_unread(db: Session, reader: User, teaching_set: str, after: Case | None = None) -> Case | None:
    unread = _in_set(teaching_set).where(~_read_by(reader), Case.status != "failed")
    return db.scalar(_newest_first(_before(unread, after)).limit(1))


def next_unread(db: Session, reader: User, current: Case) -> Case | None:
    """The next case down the list that this reader has not read, going round at the end."""
    found = first_unread(db, reader, current.teaching_set, current) or first_unread(db, reader, current.teaching_set)
    return None if found is current else found


def _in_set(teaching_set: str) -> Select[Case]:
    return select(Case).filter_by(teaching_set=teaching_set)


def _before(query: Select[Case], case: Case | None) -> Select[Case]:
    return query.where(tuple_(Case.created, Case.id) < (case.created, case.id)) if case else query


def _newest_first(query: Select[Case]) -> Select[Case]:
    return query.order_by(Case.created.desc(), Case.id.desc())


def _read_by(reader: User) -> ColumnElement[bool]:
    return exists().where(Read.case_id == Case.id, Read.author_id == reader.id)
