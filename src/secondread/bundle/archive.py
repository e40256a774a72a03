"""The model file: a zip of JSON, arrays and ONNX, with no pickle. docs/model-file.md gives the format."""

import hashlib
import io
import os
import zipfile
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from secondread import __version__
from secondread.bundle.model import Model, Sites
from secondread.cohort.clinical import Clinical
from secondread.deep.runtime import Embedder, check_picture
from secondread.deep.settings import Network
from secondread.errors import InputError
from secondread.features.sets import Features
from secondread.imaging.preparation import Preparation
from secondread.models.cascade import Panel, Rule
from secondread.models.certainty import Limits
from secondread.models.classifiers import kind_of
from secondread.models.harmonising import Harmoniser
from secondread.models.novelty import Neighbourhood
from secondread.models.scaling import Scaler
from secondread.models.vote import Voter, Voters

FORMAT = 4
MAX_MODEL_BYTES = 8 << 30
CHECK_ROWS = 8
_MANIFEST, _NETWORK, _CHECKSUM = "model.json", "network.onnx", "sha256"
_ADDED_SINCE_FORMAT_1: dict[str, Any] = {"network": None, "familiar": [], "clinical": {}, "sites": None, "series": ""}


Members = dict[str, Any]
"""By name: an array if that ends in .npy, and otherwise bytes."""


def model_file(model: Model, rows: np.ndarray) -> bytes:
    """The model's stored form, provided that it gives the same answers for `rows`."""
    check = rows[np.linspace(0, len(rows) - 1, CHECK_ROWS).astype(int)]
    arrays = {"check/rows": check, "check/probabilities": model.decide(check).probabilities}
    for phase, panels in enumerate(model.panels):
        for number, panel in enumerate(panels):
            folder = f"{phase}/{number}"
            arrays |= _flat(f"{folder}/scaler", panel.scaler)
            arrays |= {} if panel.view is None else {f"{folder}/view": panel.view}
            arrays[f"{folder}/basis"] = panel.voters.basis
            for name, voter in panel.voters.members.items():
                arrays[f"{folder}/sigmoids/{name}"] = voter.sigmoids
                arrays |= {f"{folder}/fitted/{name}/{key}": value for key, value in voter.fitted.items()}
    arrays |= _flat("limits", model.limits) | (_flat("sites", model.sites.harmoniser) if model.sites else {})
    for name, neighbourhood in model.neighbourhoods.items():
        arrays |= _flat(f"familiar/{name}", neighbourhood)
    manifest = {
        "format": FORMAT,
        "written_by": __version__,
        "classes": model.classes,
        "features": model.features and model.features.model_dump(),
        "modalities": model.modalities,
        "feature_names": model.feature_names,
        "image": model.preparation.model_dump(),
        "panels": [
            [{name: voter.classifier.model_dump() for name, voter in panel.voters.members.items()} for panel in panels]
            for panels in model.panels
        ],
        "network": model.embedder and model.embedder.network.shareable().model_dump(),
        "rule": asdict(model.rule),
        "familiar": list(model.neighbourhoods),
        "clinical": model.clinical.levels,
        "sites": model.sites and {"column": model.sites.column, "names": model.sites.names},
        "series": model.series,
        "masked": model.masked,
        "about": model.about,
    }
    members: Members = {_MANIFEST: orjson.dumps(manifest)}
    if model.embedder:
        members[_NETWORK] = model.embedder.graph
        arrays["check/network"] = model.embedder(check_picture(model.embedder.network.side))
    members |= {f"{name}.npy": array for name, array in arrays.items()}
    digest, file = hashlib.sha256(), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in sorted(members.items()):
            if name.endswith(".npy"):
                np.save(buffer := io.BytesIO(), content, allow_pickle=False)
                content = buffer.getvalue()
            digest.update(name.encode())
            digest.update(content)
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so that one study gives one file
        archive.writestr(zipfile.ZipInfo(_CHECKSUM), digest.hexdigest())
    if not _agrees(_assemble(_read(file)), rows, model.decide(rows).probabilities):
        raise RuntimeError("The stored model does not reproduce the fitted one, so it was not saved.")
    return file.getvalue()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Opens a saved model, and verifies that it still gives the answers that it gave when saved."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: There is no such model file. Give the model.secondread that `run` wrote.")
    try:
        return _assemble(_read(Path(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # damaged bytes can fail in any way
        raise InputError(
            f"{path}: The model file is damaged, or is not a SecondRead model ({error}). "
            "Copy it again, or run the study again."
        ) from None


def _read(file: Path | BinaryIO) -> Members:
    """One member at a time, so that no array is held twice."""
    members, digest = Members(), hashlib.sha256()
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
            raise InputError("The model unpacks to more than the limit of 8 GiB. Lower decision.max_basis.")
        if (version := orjson.loads(archive.read(_MANIFEST))["format"]) > FORMAT:
            raise InputError(f"This model has format {version}, from a later SecondRead. Upgrade to open it.")
        for name in sorted(name for name in archive.namelist() if name != _CHECKSUM and not name.endswith("/")):
            digest.update(name.encode())
            digest.update(content := archive.read(name))
            members[name] = np.load(io.BytesIO(content), allow_pickle=False) if name.endswith(".npy") else content
        if archive.read(_CHECKSUM).decode() != digest.hexdigest():
            raise ValueError("its checksum does not match")
    return members


def _assemble(members: Members) -> Model:
    manifest: dict[str, Any] = _ADDED_SINCE_FORMAT_1 | orjson.loads(members[_MANIFEST])
    arrays = {name.removesuffix(".npy"): array for name, array in members.items() if name.endswith(".npy")}

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    def panel(folder: str, voters: dict[str, Any]) -> Panel:
        members = {
            name: Voter(
                kind_of(name)(**settings), under(f"{folder}/fitted/{name}/"), arrays[f"{folder}/sigmoids/{name}"]
            )
            for name, settings in voters.items()
        }
        scaler = Scaler(**under(f"{folder}/scaler/"))
        return Panel(scaler, Voters(members, arrays[f"{folder}/basis"]), arrays.get(f"{folder}/view"))

    def neighbourhood(folder: str) -> Neighbourhood:
        own = {name: array for name, array in under(folder).items() if "/" not in name}
        return Neighbourhood(scaler=Scaler(**under(f"{folder}scaler/")), **own)

    embedder = None
    if manifest["network"]:
        embedder = Embedder(members[_NETWORK], Network(**manifest["network"]))
        if not embedder.gives(arrays["check/network"]):
            raise ValueError("its network no longer gives its own check values")
    model = Model(
        manifest["classes"],
        manifest["features"] and Features(**manifest["features"]),
        manifest["feature_names"],
        Preparation(**manifest["image"] | {"as_stored": True} if manifest["format"] < 4 else manifest["image"]),
        manifest["modalities"],
        [[panel(f"{p}/{n}", one) for n, one in enumerate(panels)] for p, panels in enumerate(manifest["panels"])],
        Rule(**manifest["rule"]),
        manifest["about"],
        embedder,
        Limits(**under("limits/")) if manifest["format"] > 2 else Limits.unknown(len(manifest["classes"])),
        {name: neighbourhood(f"familiar/{name}/") for name in manifest["familiar"]},
        Clinical(manifest["clinical"]),
        manifest["sites"] and Sites(**manifest["sites"], harmoniser=Harmoniser(**under("sites/"))),
        manifest["series"],
        manifest.get("masked", "anosmia" in (manifest["features"] or {}).get("set", "")),
    )
    if not _agrees(model, arrays["check/rows"], arrays["check/probabilities"]):
        raise ValueError("it no longer gives its own check rows' answers")
    return model


def _flat(folder: str, part: Any) -> dict[str, np.ndarray]:
    """The arrays of a dataclass, and of those within it."""
    if not is_dataclass(part):
        return {folder: part}
    inner = (_flat(f"{folder}/{field.name}", getattr(part, field.name)) for field in fields(part))
    return {path: array for arrays in inner for path, array in arrays.items()}


def _agrees(model: Model, rows: np.ndarray, probabilities: np.ndarray) -> bool:
    return np.allclose(model.decide(rows).probabilities, probabilities, rtol=0, atol=1e-6)
