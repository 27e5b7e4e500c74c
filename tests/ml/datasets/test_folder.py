import pytest

from ml.datasets.folder import read_dataset
from ml.datasets.lexicon import current_term
from ml.errors import BadDataset
from ml.images.mammogram import Header

IMAGES = (
    "image,patient,side,view,split,malignant,density\nimages/a.png,P1,L,CC,train,1,3\nimages/b.png,P2,R,MLO,test,0,\n"
)
LESIONS = "image,kind,pathology,left,top,right,bottom,assessment\nimages/a.png,mass,malignant,10,20,30,40,4\n"


@pytest.fixture
def read(tmp_path):
    def read_tables(images=IMAGES, lesions=LESIONS):
        for name, text in (("images.csv", images), ("lesions.csv", lesions)):
            (tmp_path / name).write_bytes(text.encode())
        return read_dataset(tmp_path)

    return read_tables


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Our cases, 2026\n\n" + text.replace("\n", "\n,,,\n"),
        lambda text: text.upper().replace("IMAGES/A.PNG", "images/a.png").replace("IMAGES/B.PNG", "images/b.png"),
        lambda text: text.replace("images/", ".\\images\\"),
        lambda text: (
            text.replace(",1,3", ",TRUE,3.0").replace(",L,", ",Left,").replace("10,", "10.0,").replace("0,\n", "0,NA\n")
        ),
    ],
)
def test_a_table_as_people_save_it_reads_the_same(read, respell):
    clean = read()
    assert (clean[0].density, clean[0].lesions[0].box.bottom) == ("c", 40)
    assert read(respell(IMAGES), respell(LESIONS)) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("P2", "P1", "line 3: patient P1 is in two splits"),
        ("test,0", "test,", "line 3: malignant is ''"),
        ("train,1", "train,0", "gives this image a malignant lesion"),
        ("a.png,mass", "c.png,mass", "images/c.png is not in images.csv"),
        ("30,40", '"1,030",40', "reads two ways"),
        ("30,40", "5,40", "left < right"),
        ("patient,", "person,", "no header row"),
    ],
)
def test_a_wrong_or_ambiguous_table_is_refused_with_its_line(read, old, new, message):
    with pytest.raises(BadDataset, match=message):
        read(IMAGES.replace(old, new), LESIONS.replace(old, new))


def test_a_study_parts_a_patients_exams_and_the_table_overrides_the_header(read):
    table = "image;patient;study;side;split;malignant;spacing_mm\nimages/a.png;P;1;L;val;1;0,07\nb;P;2;L;val;0;\n"
    first, second = read(table)
    own = Header(side="R", view="CC", spacing_mm=(0.1, 0.1))
    assert first.exam != second.exam and first.breast != second.breast
    assert first.header_over(own) == Header(side="L", view="CC", spacing_mm=(0.07, 0.07))
    assert second.header_over(own).spacing_mm == (0.1, 0.1)
    with pytest.raises(BadDataset, match="line 2: spacing_mm is 70"):
        read(table.replace("0,07", "70"))


def test_retired_terms_become_fifth_edition_ones():
    assert [
        current_term("shape", term) for term in ("LOBULATED", "LYMPH_NODE", "IRREGULAR-ARCHITECTURAL_DISTORTION")
    ] == ["oval", "", "irregular"]
    assert [current_term("margins", term) for term in ("OBSCURED-ILL_DEFINED", "Ill-defined")] == ["indistinct"] * 2
