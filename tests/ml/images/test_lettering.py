import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ml.images.lettering import has_lettering
from tests.support.images import breast

GREY = (breast()[0] >> 4).astype(np.uint8)
EVERYWHERE = np.ones(GREY.shape, bool)


def test_tissue_and_masses_are_no_text():
    for mass in ("", "spiculated", "circumscribed"):
        assert not has_lettering((breast(mass=mass)[0] >> 4).astype(np.uint8), EVERYWHERE)


@given(st.integers(20, 120), st.integers(250, 600), st.floats(0.45, 1.6), st.sampled_from([0, 255]), st.booleans())
def test_a_name_is_found_only_within_the_region(x, y, scale, ink, turned):
    picture = cv2.putText(GREY.copy(), "DOE JANE 1961", (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 2)
    picture = np.ascontiguousarray(picture.T) if turned else picture
    above = np.zeros(GREY.shape, bool)
    above[:180] = True
    assert has_lettering(picture, np.ones(picture.shape, bool))
    assert not has_lettering(picture, above.T if turned else above)
