"""The one way out for everything that the model says. Blind reading depends on it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists

from app.errors import Forbidden, NotFound
from app.store.maps import unpack
from app.store.tables import Case, FindingRow, Image, Read, Result, User
from ml.arrays import Floats
from ml.explain.overlays import METHODS, OVERLAYS, consensus
from ml.model.card import band
from ml.results import Finding, breast_score


@dataclass(frozen=True, slots=True)
class Marked:
    """A finding as one reader sees it."""

    row: FindingRow
    number: int
    finding: Finding | None
    """None until a reader's question is answered."""
    accepted: bool | None

    @property
    def name(self) -> str:
        return f"{'Finding' if self.row.asker_id is None else 'Spot'} {self.number}"

    @property
    def band(self) -> str:
        return band(self.finding.score, self.row.result.facts["band_edges"]) if self.finding else ""


@dataclass(frozen=True, slots=True)
class ViewOutput:
    results: list[Result]
    findings: list[Marked]
    questions: list[Marked]

    @property
    def score(self) -> float:
        return self.results[0].score

    @property
    def thresholds(self) -> Mapping[str, float]:
        thresholds: dict[str, float] = self.results[0].facts["thresholds"]
        return thresholds

    @property
    def overlays(self) -> list[str]:
        """Those that are ready. Grad-CAM comes with the score."""
        return list(OVERLAYS) if len(self.results) > 1 else ["gradcam"]

    def maps(self, question: Marked | None = None) -> dict[str, Floats]:
        return maps_of([question.row] if question else self.results)

    def map(self, method: str, question: Marked | None = None) -> Floats:
        if (values := self.maps(question).get(method)) is None:
            raise NotFound("That overlay is not ready yet.")
        return values


@dataclass(frozen=True, slots=True)
class Breast:
    side: str
    score: float
    band: str
    views: int
    missing: int
    """Views of this breast that have no score."""


@dataclass(frozen=True, slots=True)
class Output:
    views: dict[int, ViewOutput]
    """By image id, for the images that have a score."""
    breasts: list[Breast]

    @property
    def marks(self) -> list[Marked]:
        """The model's findings by falling score, then the reader's spots."""
        marks = [mark for view in self.views.values() for mark in (*view.findings, *view.questions)]
        return sorted(marks, key=lambda mark: (mark.row.asker_id is not None, mark.number))

    @property
    def not_assessed(self) -> list[str]:
        return list(
            dict.fromkeys(word for view in self.views.values() for word in view.results[0].facts["not_assessed"])
        )

    @property
    def bundles(self) -> list[str]:
        return sorted({view.results[0].bundle for view in self.views.values()})


def revealed_to(reader: User) -> ColumnElement[bool]:
    """`is_revealed` for queries: every sort, filter and total of model output is made under it."""
    return ~Case.blind | exists().where(Read.case_id == Case.id, Read.author_id == reader.id).correlate(Case)


def is_revealed(case: Case, reader: User) -> bool:
    return not case.blind or any(read.author_id == reader.id for read in case.reads)


def model_output(case: Case, reader: User) -> Output | None:
    """None while the reader has a first read to save."""
    if not is_revealed(case, reader):
        return None
    current = {image.id: results for image in case.views if (results := current_results(image))}
    rows = [row for results in current.values() for row in results[0].findings]
    own = sorted((row for row in rows if row.asker_id is None), key=lambda row: -row.data["score"])
    asked = sorted((row for row in rows if row.asker_id == reader.id), key=lambda row: row.id)

    def marks(rows: list[FindingRow], image_id: int) -> list[Marked]:
        return [_marked(row, number, reader) for number, row in enumerate(rows, 1) if row.image_id == image_id]

    views = {key: ViewOutput(results, marks(own, key), marks(asked, key)) for key, results in current.items()}
    return Output(views, breasts(case))


def revealed_output(case: Case, reader: User) -> Output:
    if (output := model_output(case, reader)) is None:
        raise Forbidden("This is a blind read. Save your first read to see the model's output.")
    return output


def view_output(image: Image, reader: User) -> ViewOutput:
    if (view := revealed_output(image.case, reader).views.get(image.id)) is None:
        raise NotFound("This view has no result.")
    return view


def marked_finding(row: FindingRow, reader: User) -> Marked:
    # Checking first keeps a blind reader from learning which findings exist.
    for mark in revealed_output(row.image.case, reader).marks:
        if mark.row.id == row.id:
            return mark
    raise NotFound("There is no such finding. The case may have been analysed again.")


# What follows takes no reader. It is for storing, never for showing.


def current_results(image: Image) -> list[Result]:
    """The latest score, then the stages that followed it."""
    starts = [index for index, result in enumerate(image.results) if result.stage == "score"]
    return image.results[starts[-1] :] if starts else []


def maps_of(rows: list[Result] | list[FindingRow]) -> dict[str, Floats]:
    maps = {name: values for row in rows for name, values in unpack(row.maps).items()}
    return {**maps, "consensus": consensus(maps)} if set(METHODS) <= set(maps) else maps


def breasts(case: Case) -> list[Breast]:
    sides: dict[str, list[list[Result]]] = defaultdict(list)
    for image in case.views:
        sides[image.side].append(current_results(image))
    found = []
    for side in "RL":
        if scored := [results[0] for results in sides[side] if results]:
            score = breast_score([result.score for result in scored])
            found.append(
                Breast(
                    side, score, band(score, scored[0].facts["band_edges"]), len(scored), len(sides[side]) - len(scored)
                )
            )
    return found


def _marked(row: FindingRow, number: int, reader: User) -> Marked:
    accepted = next((verdict.accepted for verdict in row.verdicts if verdict.reader_id == reader.id), None)
    return Marked(row, number, Finding.model_validate(row.data) if row.data else None, accepted)
