"""A DICOMweb client (PS3.18) for the one PACS that the site configured."""

import secrets
import ssl
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Annotated
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel, BeforeValidator
from pydicom import Dataset
from python_multipart.multipart import MultipartParser, parse_options_header
from sqlalchemy.orm import Session

from app.errors import NotFound, PeerError, TooLarge
from app.fields import Line
from app.intake.filing import receive
from app.intake.limits import MAX_FILES, MAX_UPLOAD_BYTES
from app.intake.sources import Source
from app.settings import Settings
from app.site import Site
from app.store.tables import Case, User
from ml.errors import InputError
from ml.images.dicom_header import read_facts
from ml.images.mammogram import Header

MOST = 200
DICOM_PARTS = 'multipart/related; type="application/dicom"'
DICOM_JSON = {"Accept": "application/dicom+json"}


class Query(BaseModel):
    patient_name: Line = ""
    patient_id: Line = ""
    study_date: Annotated[date | None, BeforeValidator(lambda value: value or None)] = None


def search(settings: Settings, query: Query) -> tuple[list[Header], bool]:
    """Mammography studies, and whether there were more than are listed."""
    wanted = {
        "ModalitiesInStudy": "MG",
        "PatientName": query.patient_name and f"*{'*'.join(query.patient_name.replace(',', ' ').split())}*",
        "PatientID": query.patient_id,
        "StudyDate": f"{query.study_date:%Y%m%d}" if query.study_date else "",
    }
    found: dict[str, Header] = {}
    offset = 0
    with _client(settings) as client:
        # A server may cap pages below our limit, or ignore the offset, so we go on until nothing is new.
        while len(found) <= MOST:
            parameters = {key: value for key, value in wanted.items() if value} | {
                "limit": str(MOST + 1),
                "offset": str(offset),
            }
            # Orthanc does not read an escaped * as a wildcard.
            reply = client.get(
                f"studies?{urlencode(parameters, safe='*^', quote_via=quote)}", headers=DICOM_JSON
            ).raise_for_status()
            page = [read_facts(Dataset.from_json(item)) for item in reply.json()] if reply.content else []
            if all(study.study_uid in found for study in page):
                break
            found |= {study.study_uid: study for study in page}
            offset += len(page)
    return sorted(found.values(), key=lambda study: study.study_date, reverse=True)[:MOST], len(found) > MOST


def pull(site: Site, db: Session, study_uid: str, reader: User) -> Case:
    with site.folder.workspace() as folder:
        accept = {"Accept": f"{DICOM_PARTS}; transfer-syntax=*"}
        with _client(site.settings) as client, client.stream("GET", f"studies/{study_uid}", headers=accept) as reply:
            paths = _save_parts(reply.raise_for_status(), folder)
        receipt = receive(site, db, [Source.of_path(path, path.name) for path in paths], reader)
    if not receipt.cases:
        raise InputError(f"That study holds no mammogram that can be read. {receipt.complaint}")
    return receipt.cases[0]


def send(settings: Settings, files: Iterable[bytes]) -> None:
    boundary = secrets.token_hex(16)
    parts = [f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode() + file + b"\r\n" for file in files]
    headers = {"Content-Type": f"{DICOM_PARTS}; boundary={boundary}", **DICOM_JSON}
    with _client(settings) as client:
        reply = client.post(
            "studies", content=b"".join([*parts, f"--{boundary}--".encode()]), headers=headers
        ).raise_for_status()
        # PS3.18 10.5.3: a 202 may mean that only some were stored.
        if failed := reply.content and Dataset.from_json(reply.json()).get("FailedSOPSequence"):
            raise PeerError(f"The PACS refused {len(failed)} of the {len(parts)} objects.")


def _save_parts(reply: httpx.Response, folder: Path) -> list[Path]:
    paths: list[Path] = []
    if reply.status_code == httpx.codes.NO_CONTENT:
        return paths
    files: list[IO[bytes]] = []
    ended = []

    def begin() -> None:
        paths.append(folder / f"image {len(paths) + 1}.dcm")
        files.append(stack.enter_context(paths[-1].open("wb")))

    def write(data: bytes, start: int, end: int) -> None:
        files[-1].write(data[start:end])

    with ExitStack() as stack:
        parser = MultipartParser(
            parse_options_header(reply.headers["content-type"])[1][b"boundary"],
            {
                "on_part_begin": begin,
                "on_part_data": write,
                "on_part_end": lambda: files[-1].close(),
                "on_end": lambda: ended.append(True),
            },
        )
        size = 0
        for chunk in reply.iter_bytes(2**20):
            if (size := size + parser.write(chunk)) > MAX_UPLOAD_BYTES or len(paths) > MAX_FILES:
                raise TooLarge(
                    f"That study is above the limit of {MAX_UPLOAD_BYTES // 2**30} GB or {MAX_FILES:,} files."
                )
    if not ended:
        raise PeerError("The PACS broke off before the whole study had arrived. Nothing was stored.")
    return paths


@contextmanager
def _client(settings: Settings) -> Iterator[httpx.Client]:
    """No proxy and no redirect is followed, so requests go to the configured address and nowhere else."""
    if not settings.pacs_url:
        raise NotFound("No PACS is configured. Set MAMMOLENS_PACS_URL.")
    secret = settings.pacs_authorization
    headers = {"Authorization": secret.get_secret_value()} if secret else {}
    trust = ssl.create_default_context()
    try:
        with httpx.Client(
            base_url=settings.pacs_url, headers=headers, timeout=settings.pacs_timeout, verify=trust, trust_env=False
        ) as client:
            yield client
    except httpx.TimeoutException as error:
        raise PeerError(f"The PACS did not answer within {settings.pacs_timeout:g} seconds.") from error
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        hint = " Check MAMMOLENS_PACS_AUTHORIZATION." if status in (401, 403) else ""
        raise PeerError(f"The PACS refused: {status} {error.response.reason_phrase}.{hint}") from error
    except httpx.HTTPError as error:
        raise PeerError("The PACS can't be reached, or broke off. Check MAMMOLENS_PACS_URL.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PeerError("The PACS's answer is not DICOMweb. Check MAMMOLENS_PACS_URL.") from error
