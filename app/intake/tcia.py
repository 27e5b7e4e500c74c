"""Fetches the atlas's pictures through TCIA's public NBIA API: `getSeries` lists, and `getImage` gives a zip."""

import io
import re
from collections.abc import Iterator, Sequence

import httpx
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from app.atlas.pictures import picture_path, save_picture
from app.errors import PeerError
from app.intake.sources import Source
from app.intake.staging import stage
from app.site import Site
from ml.arrays import Integers
from ml.errors import InputError
from ml.images.decoder import Decoder
from ml.images.mammogram import Mammogram
from ml.progress import progress
from ml.similar.atlas import Entry
from ml.similar.pictures import picture

COLLECTION = "CBIS-DDSM"
LESION = re.compile(r"(Mass|Calc)-(Training|Test)_P_\d+_\w+_\d+")
"""TCIA files each lesion's crop and mask under a PatientID of this form, which is the entry's id."""
ATTEMPTS = 4
FIRST_WAIT_SECONDS = 1
GIVE_UP_AFTER = 5


def fetch_pictures(site: Site, url: str) -> tuple[int, list[str]]:
    """How many were fetched, and a message for each that failed. Those already there are left alone."""
    missing = [
        entry
        for entry in site.bundle.atlas.entries
        if LESION.fullmatch(entry.id) and not picture_path(site, entry).exists()
    ]
    fetched, failures, unanswered = 0, [], 0
    with httpx.Client(base_url=url, timeout=120, follow_redirects=True) as client, Decoder() as decoder:
        for entry in progress(missing, "Fetching pictures"):
            try:
                save_picture(site, entry, _picture(entry, list(_images(site, client, decoder, entry))))
                fetched, unanswered = fetched + 1, 0
            except InputError as error:
                failures.append(f"{entry.id}: {error}")
                unanswered += isinstance(error, PeerError)
                if unanswered == (GIVE_UP_AFTER if fetched else 1):
                    raise PeerError(f"{error} Fetched {fetched} pictures; run this again to resume.") from error
    return fetched, failures


def _images(site: Site, client: httpx.Client, decoder: Decoder, entry: Entry) -> Iterator[Mammogram]:
    listing = _get(client, "getSeries", {"Collection": COLLECTION, "PatientID": entry.id, "format": "json"})
    try:
        series = [item["SeriesInstanceUID"] for item in listing.json()] if listing.content.strip() else []
    except (ValueError, KeyError, TypeError) as error:
        raise PeerError("TCIA's answer is not a list of series. Check --url.") from error
    for uid in series:
        archive = io.BytesIO(_get(client, "getImage", {"SeriesInstanceUID": uid}).content)
        with site.folder.workspace() as folder:
            for file in stage([Source.of_stream("series.zip", archive)], folder).files:
                yield decoder.read(file.path, file.name)


def _picture(entry: Entry, images: Sequence[Mammogram]) -> Integers:
    """Crops and masks are often labelled as each other, so the pixels decide. The mask gives the lesion's size."""
    masks = [image.values > 0 for image in images if image.is_mask]
    crops = [image for image in images if not image.is_mask]
    if not crops:
        raise InputError("TCIA has no crop of it.")
    crop = min(crops, key=lambda image: image.values.size)
    lesion = max((int(mask.any(axis=axis).sum()) for mask in masks for axis in (0, 1)), default=0) or max(
        crop.values.shape
    )
    height, width = crop.values.shape
    return picture(crop.values, crop.looks[0].table, (width / 2, height / 2, lesion / entry.extent))


def _get(client: httpx.Client, endpoint: str, parameters: dict[str, str]) -> httpx.Response:
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(FIRST_WAIT_SECONDS, exp_base=4),
        reraise=True,
    )
    try:
        return retrying(lambda: client.get(endpoint, params=parameters).raise_for_status())
    except httpx.HTTPStatusError as error:
        raise PeerError(f"TCIA answered {error.response.status_code}.") from error
    except httpx.HTTPError as error:
        raise PeerError(f"TCIA can't be reached ({type(error).__name__}).") from error


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == httpx.codes.TOO_MANY_REQUESTS
    return isinstance(error, httpx.HTTPError)
