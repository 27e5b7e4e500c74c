from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from ml.images.landmarks import Anatomy, Landmarks
from ml.model.card import Card, Reference, Training
from ml.results import Finding, ViewSummary
from ml.results.lesions import View, join_views

TRAINING = Training(datasets=[], images=0, lesions=0, steps=0, start="", patients=[])
CARD = Card(kinds=("mass",), training=TRAINING, finding_threshold=0)
ANATOMY = Anatomy(breast_side=1000, straight=Landmarks(nipple=(900, 500)), oblique=Landmarks(nipple=(900, 700)))


def view(side, name, *marks, spacing=None):
    """Each mark is its evidence, its distance from the nipple and, optionally, its radius and kind."""
    y = ANATOMY.landmarks(name).nipple[1]

    def candidate(evidence, distance, radius=30, kind="mass"):
        x = 900 - distance
        outline = [(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)]
        facts = {"score": 0, "crop": 128, "square": (x, y, 100), "evidence": evidence, "salience": evidence}
        return Finding(centre=(x, y), outline=outline, kind=kind, **facts)

    candidates = [candidate(*mark) for mark in marks]
    return View(side, name, ViewSummary(candidates=candidates, anatomy=ANATOMY, spacing_mm=spacing))


marks = st.lists(
    st.tuples(st.floats(-8, 6), st.integers(0, 800), st.integers(5, 200)), max_size=4, unique_by=lambda mark: mark[1]
)
labels = st.tuples(st.sampled_from(["L", "R", ""]), st.sampled_from(["CC", "MLO", "ML", ""]))
views = st.builds(lambda label, own: view(*label, *own), labels, marks)
studies = st.lists(views, max_size=6)


def test_a_pair_is_weighed_as_worked_on_paper():
    cc, mlo = join_views([view("L", "CC", (1, 300), (0.5, 800), spacing=(0.1, 0.1)), view("L", "MLO", (-1, 350))], CARD)
    assert [mark.score for mark in cc.candidates] == pytest.approx(expit([1 - 0.4 * 2, 0.5 - 0.4 * 3]), abs=1e-4)
    assert (mlo.score, mlo.score_alone) == pytest.approx(expit([-1 + 0.4 * 2, -1]), abs=1e-4)
    assert [mark.lesion for mark in (*cc.candidates, *mlo.candidates)] == ["L1", "L2", "L1"]
    assert [mark.nipple_mm for mark in cc.findings] == [30] and len(cc.weaker) == len(mlo.weaker) == 1


@pytest.mark.parametrize(
    "other",
    [
        view("R", "MLO", (2, 300)),
        view("L", "CC", (2, 300)),
        view("L", "", (2, 300)),
        view("L", "MLO", (2, 800)),
        view("L", "MLO", (2, 300, 30, "calcification")),
    ],
)
def test_another_breast_a_repeat_an_unnamed_view_a_far_place_or_another_kind_is_another_lesion(other):
    first, second = join_views([view("L", "CC", (2, 300)), other], CARD)
    assert first.findings[0].lesion != second.findings[0].lesion


def test_two_masses_are_paired_by_their_distance_from_the_nipple():
    cc, mlo = join_views([view("R", "CC", (3, 100), (2, 600)), view("R", "MLO", (3, 620), (2, 130))], CARD)
    assert [mark.lesion for mark in cc.candidates] == [mark.lesion for mark in reversed(mlo.candidates)]


@given(studies)
def test_a_lesion_lies_in_one_breast_with_at_most_one_mark_on_an_image(study):
    places = [
        (mark.lesion, number, study[number].side)
        for number, joined in enumerate(join_views(study, CARD))
        for mark in joined.candidates
    ]
    assert set(Counter(places).values()) <= {1}
    assert len({(lesion, side) for lesion, _, side in places}) == len({lesion for lesion, _, _ in places})


@given(studies)
def test_the_other_view_moves_a_mark_within_bounds_and_erases_none(study):
    for given_view, joined in zip(study, join_views(study, CARD), strict=True):
        assert [mark.centre for mark in joined.candidates] == [mark.centre for mark in given_view.summary.candidates]
        assert all(-1.21 < mark.support < 0.81 for mark in joined.candidates)
        scores = [mark.score for mark in (*joined.findings, *joined.weaker)]
        assert scores == sorted((mark.score for mark in joined.candidates), reverse=True)
        assert joined.score_alone == join_views([given_view], CARD)[0].score


@given(st.lists(views, max_size=6, unique_by=lambda one: (one.side, one.view)), st.randoms())
def test_the_order_in_which_views_arrive_changes_nothing(study, random):
    order = random.sample(range(len(study)), len(study))
    joined = join_views(study, CARD)
    assert join_views([study[number] for number in order], CARD) == [joined[number] for number in order]


@given(studies)
def test_a_breast_is_unmoved_by_the_rest_of_the_study(study):
    left = [joined for one, joined in zip(study, join_views(study, CARD), strict=True) if one.side == "L"]
    assert left == join_views([one for one in study if one.side == "L"], CARD)


@given(studies)
def test_stored_summaries_and_joined_marks_join_as_fresh_ones_do(study):
    joined = join_views(study, CARD)
    stored = [
        one.summary.model_copy(update={"candidates": own.candidates}) for one, own in zip(study, joined, strict=True)
    ]
    again = [
        replace(one, summary=ViewSummary.model_validate_json(summary.model_dump_json()))
        for one, summary in zip(study, stored, strict=True)
    ]
    assert join_views(again, CARD) == joined


@given(studies)
def test_an_earlier_format_scores_each_view_alone(study):
    assert all(one.score == one.score_alone for one in join_views(study, CARD.model_copy(update={"format": 2})))


def test_a_finding_of_an_earlier_release_still_validates():
    stored = {"centre": [5, 5], "outline": [[0, 0], [9, 0], [9, 9]], "kind": "mass", "score": 0.7, "crop": 128}
    finding = Finding.model_validate({**stored, "square": [5, 5, 90]})
    assert (finding.scale, finding.shown, finding.lesion, finding.score) == (500, True, "", 0.7)


def test_a_rank_counts_the_exams_that_score_lower_and_never_claims_all():
    card = CARD.model_copy(update={"reference": Reference(dataset="ours", scores=[0.1, 0.2, 0.3])})
    assert [card.rank(score) for score in (0, 0.1, 0.25, 1)] == [0, 0, 50, 75] and CARD.rank(0.5) is None
