"""A C-STORE and C-ECHO receiver for listed callers."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from app.intake.filing import receive
from app.intake.sources import Source
from app.logs import log_failure
from app.site import Site
from ml.errors import InputError

STORED = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
)
# In order of preference, so that no sender is ever asked to compress with loss.
SYNTAXES = (
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.JPEG2000,
    uid.JPEGLSNearLossless,
    uid.JPEGBaseline8Bit,
)
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000


@contextmanager
def receiving(site: Site) -> Iterator[None]:
    settings = site.settings
    if not settings.dicom_callers:
        raise InputError("--dicom-port needs at least one --dicom-caller: the AE title of a sender to accept.")
    try:
        entity = AE(settings.dicom_title)
        entity.require_calling_aet = settings.dicom_callers
    except ValueError as error:
        raise InputError(f"An AE title has 1 to 16 ASCII characters. {error}") from error
    entity.maximum_pdu_size = 2**20
    entity.add_supported_context(Verification)
    for sop_class in STORED:
        entity.add_supported_context(sop_class, list(SYNTAXES))
    try:
        entity.start_server(
            (settings.host, settings.dicom_port or 0), block=False, evt_handlers=[(evt.EVT_C_STORE, _store, [site])]
        )
    except OSError as error:
        raise InputError(f"DICOM port {settings.dicom_port} can't be used: {error.strerror}.") from error
    try:
        yield
    finally:
        entity.shutdown()


def _store(event: evt.Event, site: Site) -> Dataset:
    """Success is answered only after the commit, so a sender never drops an image that we don't hold."""
    status = Dataset()
    source = Source.of_stream("received.dcm", io.BytesIO(event.encoded_dataset()))
    try:
        with site.session() as db:
            receipt = receive(site, db, [source], f"DICOM {event.assoc.requestor.ae_title}")
    except Exception as error:
        log_failure("Storing a received image", error)
        status.Status = OUT_OF_RESOURCES
        return status
    status.Status = SUCCESS if receipt.cases else CANNOT_UNDERSTAND
    if not receipt.cases:
        status.ErrorComment = (
            receipt.complaint.removeprefix(source.name).strip().encode("ascii", "replace").decode()[:64]
        )
    return status
