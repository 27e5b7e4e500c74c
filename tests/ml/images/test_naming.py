from ml.images.mammogram import Header
from ml.images.naming import study_key


def test_plain_files_share_a_study_by_name_and_dicom_by_identifier_and_patient():
    plain = [study_key(Header(), name) for name in ("a/p1_L-CC.png", "a/p1_RMLO.jpg", "a/p2_L-CC.png", "b/p1_L-CC.png")]
    assert plain[0] == plain[1] and len(set(plain)) == 3
    exams = [("1", "1.2"), ("1", "1.2"), ("1", "1.3"), ("2", "1.2")]
    keys = [study_key(Header(patient_id=who, study_uid=uid), f"{n}.dcm") for n, (who, uid) in enumerate(exams)]
    assert keys[0] == keys[1] and len(set(keys)) == 3
