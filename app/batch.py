"""Analyses files straight from disk, for `mammolens analyze`."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from app.exports.spreadsheet import to_csv
from app.intake.sources import Source, expanded
from ml.analysis import Analyzer
from ml.arrays import Floats
from ml.bundles import file_digest
from ml.errors import InputError, NoImage
from ml.explain.colours import blended, coloured
from ml.explain.crop import SAMPLED
from ml.explain.overlays import METHODS
from ml.images.decoder import Decoder
from ml.images.mammogram import Mammogram
from ml.progress import console
from ml.results import finding_json
from ml.similar.atlas import NEIGHBOURS

COLUMNS = ("file", "side", "view", "score", "findings", "left", "top", "right", "bottom", "not_assessed", "error")


def chosen_methods(text: str) -> list[str]:
    methods = [word for word in text.lower().replace("-", "").replace(",", " ").split() if word != "none"]
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f"--explain has {unknown[0]!r}. Choose from {', '.join(METHODS)}, or none.")
    return methods


def analyze_files(
    paths: Sequence[Path], methods: Sequence[str], out: Path | None, model: Path | None
) -> Iterator[dict[str, Any]]:
    """A line for each image. Inside a folder or a zip, what is no image at all is only listed on stderr."""
    files = [
        file
        for path in paths
        for file in (sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path])
    ]
    rows: list[list[object]] = []
    stems: set[str] = set()
    if out:
        out.mkdir(parents=True, exist_ok=True)
    with Decoder() as decoder, tempfile.TemporaryDirectory() as scratch:
        analyzer = Analyzer(model)
        for number, file in enumerate(files, 1):
            if len(files) > 1 and sys.stderr.isatty():
                print(f"{number} of {len(files)}", end="\r", file=sys.stderr)
            for name, image, digest in _read(file, decoder, Path(scratch) / "member"):
                if isinstance(image, NoImage) and Path(name) not in paths:
                    console.print(f"Skipped: {image}")
                    continue
                line, maps = _line(analyzer, name, image, digest, methods)
                if out and isinstance(image, Mammogram) and "error" not in line:
                    line["maps"] = _write_maps(analyzer, image, maps, out / _unused(Path(name).stem, stems))
                rows.append(_row(line))
                yield line
    if not rows:
        raise InputError(f"There is no image in {', '.join(map(str, paths))}.")
    if out:
        (out / "results.csv").write_bytes(to_csv(COLUMNS, rows))


def _read(file: Path, decoder: Decoder, scratch: Path) -> Iterator[tuple[str, Mammogram | InputError, str]]:
    """The file's image, or each one in it if it is a zip, with the hash of its bytes."""
    whole = Source.of_path(file)
    try:
        for source in expanded([whole]):
            try:
                if source is not whole:
                    scratch.write_bytes(b"".join(source.chunks()))
                path = file if source is whole else scratch
                yield source.name, decoder.read(path, source.name), file_digest(path)
            except InputError as error:
                yield source.name, error, ""
    except InputError as error:
        yield whole.name, error, ""
    except OSError as error:
        yield whole.name, InputError(f"{file} can't be opened: {error.strerror}."), ""


def _line(
    analyzer: Analyzer, name: str, image: Mammogram | InputError, digest: str, methods: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Floats]]:
    try:
        if isinstance(image, InputError):
            raise image
        analysis = analyzer.analyze(image)
    except InputError as error:
        return {"file": name, "error": str(error)}, {}
    findings, maps = (
        analyzer.explain(analysis, analysis.findings) if set(methods) & set(SAMPLED) else (analysis.findings, {})
    )
    maps["gradcam"] = analyzer.gradcam(analysis)
    header, bundle = image.header, analyzer.bundle
    own = bundle.atlas.patients_in([name, header.patient_id, header.patient_name], [digest])
    metric = bundle.card.default_metric
    line = {
        "file": name,
        "width": image.values.shape[1],
        "height": image.values.shape[0],
        "side": header.side,
        "view": header.view,
        "score": analysis.score,
        "model": bundle.id,
        "not_assessed": bundle.card.not_assessed,
        "cautions": list(header.cautions),
        "findings": [
            finding_json(finding, bundle.atlas.ranked(metric, finding.embedding[metric], own)[:NEIGHBOURS])
            for finding in findings
        ],
        "maps": {},
    }
    return line, {method: maps[method] for method in methods}


def _unused(stem: str, taken: set[str]) -> str:
    """Two studies often use the same file names."""
    name = next(
        name
        for count in range(1, len(taken) + 2)
        if (name := f"{stem}-{count}" if count > 1 else stem).casefold() not in taken
    )
    taken.add(name.casefold())
    return name


def _write_maps(analyzer: Analyzer, image: Mammogram, maps: dict[str, Floats], stem: Path) -> dict[str, str]:
    for method, values in maps.items():
        np.save(f"{stem}.{method}.npy", values)
        picture = blended(image.preview(values.shape[::-1]), coloured(values, analyzer.card.overlay_thresholds[method]))
        Image.fromarray(picture).save(f"{stem}.{method}.jpg", quality=92)
    return {method: f"{stem}.{method}.npy" for method in maps}


def _row(line: dict[str, Any]) -> list[object]:
    """The box is the top finding's."""
    cells = dict(line)
    if "error" not in line:
        cells |= {"findings": len(line["findings"]), "not_assessed": ", ".join(line["not_assessed"])}
        cells |= dict(zip(COLUMNS[5:9], line["findings"][0]["box"] if line["findings"] else (), strict=False))
    return [cells.get(column, "") for column in COLUMNS]
