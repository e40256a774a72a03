"""The server, started as users start it, on loopback."""

import base64
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd
import pytest
import SimpleITK
from builders import light_recipe, picture, table

import secondread
from secondread.cohort.phantoms import CLASSES, chest

STORED = Path(__file__).parents[1] / "bundle"
TOKEN = "a token for a test"


@contextmanager
def serving(model, folder, *options):
    command = [sys.executable, "-m", "secondread", "serve", model, "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": str(folder)}
    ) as process:
        try:
            with httpx.Client(
                base_url=re.search(r"http\S+", process.stdout.readline())[0], timeout=60, trust_env=False
            ) as client:
                yield client
        finally:
            process.terminate()
    assert not list(folder.iterdir())  # no upload was kept


@pytest.fixture(scope="module")
def server(study, tmp_path_factory):
    with serving(study.out / "model.secondread", tmp_path_factory.mktemp("uploads"), "--max-upload", "1") as client:
        yield client


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    return [picture(folder / f"{p}.png", chest(700 + p, CLASSES[p % 3]) * (p < 5)) for p in range(6)]


def test_many_clients_get_the_commands_answers_and_bad_files_their_cause(server, study, films):
    expected = study.model.predict(films, quiet=True)
    bad = {"truncated": films[0].read_bytes()[:900], "empty": b"", "not a": b"name,age\n"}
    sent = [film.read_bytes() for film in films] + list(bad.values())
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda content: server.post("/predict", files={"image": ("a.png", content)}), sent * 12)
        )
    for number, response in enumerate(answers):
        if (place := number % len(sent)) >= len(films):
            assert (response.status_code, list(bad)[place - len(films)] in response.json()["detail"]) == (422, True)
            continue
        given, row = response.json(), expected.iloc[place]
        assert (given["predicted"], given["refer"], given["reason"]) == (row.predicted, row.refer, row.reason)
        assert list(given["probabilities"].values()) == pytest.approx(row.iloc[-3:].tolist(), abs=1e-9)
        assert len(given["votes"]) == 14


def test_other_sites_large_uploads_and_other_forms_are_refused(server, films):
    film = {"image": films[0].read_bytes()}
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert server.post("/predict", files=film, headers=headers).status_code == 403
    assert server.post("/predict", files=film, headers={"Origin": str(server.base_url).rstrip("/")}).status_code == 200
    assert server.post("/predict", files={"image": bytes(1 << 20)}).status_code == 413
    opening = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    unmeasured = iter([opening, bytes(1 << 20)])
    assert (
        server.post(
            "/predict", content=unmeasured, headers={"Content-Type": "multipart/form-data; boundary=b"}
        ).status_code
        == 413
    )
    for wrong in (
        {"json": {}},
        {"files": {"film": b"x"}},
        {"data": {"image": str(films[0])}},
        {"files": [*film.items()] * 2},
    ):
        assert server.post("/predict", **wrong).status_code == 422
    described = server.get("/openapi.json").json()
    assert "image" in str(described["paths"]["/predict"]["post"]["requestBody"])
    assert {"predicted", "probabilities", "refer"} <= set(described["components"]["schemas"]["Answer"]["required"])


@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser(server, study, films, browser, width, tmp_path):
    page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(str(server.base_url))
    names, contents = (
        ["=<img src=x>.png", "blank.png", "cut.png"],
        [films[2].read_bytes(), films[5].read_bytes(), b"\x89PNG"],
    )
    page.set_input_files(
        "[name=image]",
        [{"name": n, "mimeType": "image/png", "buffer": c} for n, c in zip(names, contents, strict=True)],
    )
    page.wait_for_selector("article:nth-child(3)")
    cut, blank, film = page.locator("article").all()
    expected = study.model.predict(films[2], quiet=True).iloc[0]
    assert (film.locator("h3").inner_text(), film.locator(".call").inner_text()) == (names[0], expected.predicted)
    assert (film.locator("img").count(), film.locator(".votes tr").count()) == (1, 14)
    assert "Refer to a person. Unlike the training cases" in blank.inner_text() and "Not read" in cut.inner_text()
    assert all(
        words in page.inner_text("body")
        for words in ("For research only", "45 patients", study.results["verdict"]["headline"])
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    with page.expect_download() as download:
        page.click("#download")
    written = pd.read_csv(download.value.path())
    assert (written.case.tolist(), written.p_Normal[0]) == (
        [f"'{names[0]}", names[1]],
        pytest.approx(expected.p_Normal),
    )
    assert all(url.startswith((str(server.base_url), "data:")) for url in asked)


def test_a_volume_and_its_mask_are_dropped_together_and_not_kept_for_the_next(browser, tmp_path):
    files = {name: list((STORED / "format-1/anosmia" / name).read_bytes()) for name in ("0.nii.gz", "0_mask.nii.gz")}
    drop = """files => {
        const dataTransfer = new DataTransfer();
        for (const name in files) dataTransfer.items.add(new File([new Uint8Array(files[name])], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    with serving(STORED / "format-3/auto-volumes.secondread", tmp_path) as client:
        page = browser.new_page()
        page.goto(str(client.base_url))
        for dropped in (files, {"1.nii.gz": files["0.nii.gz"]}):
            page.evaluate(drop, dropped)
            page.click("#send")
        page.wait_for_selector("article:nth-child(2)")
    second, first = page.locator("article").all_inner_texts()
    assert "mask: 0_mask.nii.gz" in first and "Each voter" in first
    assert "needs a mask" in second


def test_a_volume_with_its_mask_behind_a_token(tmp_path):
    model, folder = STORED / "format-2/slices.secondread", tmp_path / "uploads"
    mask = min((STORED / "format-1/anosmia").rglob("*mask*"))
    image = mask.with_name(mask.name.replace("_mask", ""))
    expected = secondread.load_model(model).predict(image, mask=mask, quiet=True).iloc[0]
    files = {"image": (image.name, image.read_bytes()), "mask": (mask.name, mask.read_bytes())}
    SimpleITK.WriteImage(SimpleITK.ReadImage(image), tmp_path / "private.mhd")
    pointing = (tmp_path / "private.mhd").read_text().replace("private.raw", str(tmp_path / "private.raw"))
    folder.mkdir()
    with serving(model, folder, "--token", TOKEN) as client:
        assert [client.get("/", auth=auth).status_code for auth in (None, ("me", "wrong"), ("me", TOKEN))] == [
            401,
            401,
            200,
        ]
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        given = client.post("/predict?details=true", files=files).json()
        refusal = client.post("/predict", files=files | {"image": ("a.mha", pointing)}).json()
    assert list(given["probabilities"].values()) == pytest.approx(expected.filter(like="p_").tolist())
    assert all(base64.b64decode(given[name]).startswith(b"\xff\xd8") for name in ("picture", "heat_map"))
    assert "in another file" in refusal["detail"]


def test_it_does_not_start_open_to_a_network_or_on_a_table(study, tmp_path):
    with pytest.raises(secondread.InputError, match="needs a token"):
        secondread.serve(tmp_path / "absent", host="0.0.0.0")  # refused before anything is opened
    with pytest.raises(secondread.InputError, match="feature table"):
        secondread.serve(secondread.run(table(), tmp_path, light_recipe(), quiet=True).model, 0)
