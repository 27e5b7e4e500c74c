import cv2
import numpy as np
import pytest

from ml.images.landmarks import find_anatomy
from ml.images.prepare import prepare
from tests.support.images import breast

TABLE = np.arange(4096) * 16


def anatomy(pixels):
    return find_anatomy(prepare(pixels, TABLE))


def test_the_muscles_edge_is_found_where_it_was_drawn_and_only_on_an_oblique_view():
    oblique, straight = anatomy(breast(view="MLO")[0]), anatomy(breast(view="CC")[0])
    # At half the phantom's size, the edge is drawn where x + 0.42 y is 190.
    assert [x + 0.42 * y for x, y in oblique.landmarks("MLO").pectoral] == pytest.approx([190, 190], abs=15)
    assert oblique.landmarks("") == oblique.landmarks("MLO") and oblique.landmarks("CC").pectoral is None
    assert straight.landmarks("MLO").pectoral is None and straight.landmarks("") == straight.landmarks("CC")


def test_the_nipple_is_the_front_of_the_breast_unless_the_skin_has_a_bump():
    pixels = breast()[0]
    assert anatomy(pixels).straight.nipple == pytest.approx((450, 416), abs=15)
    bumped = np.maximum(pixels, cv2.circle(np.zeros_like(pixels), (436, 500), 24, (1500,), -1))
    assert anatomy(bumped).straight.nipple == pytest.approx((458, 505), abs=15)


def test_a_mirrored_image_has_mirrored_landmarks():
    left, right = (anatomy(breast(side, "MLO")[0]).oblique for side in "LR")
    mirrored = [(640 - x, y) for x, y in (right.nipple, *right.pectoral)]
    assert np.allclose(mirrored, [left.nipple, *left.pectoral], atol=6)
