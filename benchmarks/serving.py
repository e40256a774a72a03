"""Models of cxr-ozturk over HTTP: one prediction against decoding plus features, and 3,000 from 8 clients."""

import http.client
import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import DATA, FILM_CLASSES, FILMS, SECONDREAD, duration, head, ratio, row

import secondread
from secondread.features.embedding import bag_of
from secondread.features.sets import PICTURE_SETS
from secondread.imaging.files import read_image

films = sorted(DATA.glob("cxr-cohen/images/*"))[:100]
contents = [film.read_bytes() for film in films] + [films[0].read_bytes()[:2000], b"", b"no image"] * 4


def features(film):
    grey = model.preparation.apply(read_image(film).to_8bit())
    return PICTURE_SETS["acos"].compute(grey), model.embedder and model.embedder(
        bag_of(grey, model.embedder.network)[0]
    )


def ask(connection, content):
    body = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n' + content + b"\r\n--b--\r\n"
    connection.request("POST", "/predict", body, {"Content-Type": "multipart/form-data; boundary=b"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def median_seconds(job, inputs):
    times = []
    for one in inputs * 2:
        started = time.perf_counter()
        job(one)
        times.append(time.perf_counter() - started)
    return np.median(times[len(inputs) :])


def wrong_answers(client):
    connection, wrong = http.client.HTTPConnection("127.0.0.1", port), 0
    for place in np.random.default_rng(client).integers(len(contents), size=125):
        status, given = ask(connection, contents[place])
        if place >= len(films):
            wrong += status != 422
            continue
        own = expected.iloc[place]
        same = (given["predicted"], given["refer"]) == (own.predicted, own.refer)
        wrong += not (same and np.allclose(list(given["probabilities"].values()), list(own.filter(like="p_")), 0, 1e-9))
    return wrong


def measured(server):
    with threadpool_limits(1):
        least = median_seconds(features, films)
    one, memory = http.client.HTTPConnection("127.0.0.1", port), []
    ours = median_seconds(lambda content: ask(one, content), contents[: len(films)])
    for turn in range(3):
        started = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            assert not sum(pool.map(wrong_answers, range(8 * turn, 8 * turn + 8)))
        memory.append(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) >> 10)
    thousand = duration(time.perf_counter() - started)
    return duration(ours), duration(least), ratio(ours, least), thousand, ", ".join(map(str, memory)) + " MB"


titles = ["One film over HTTP", "Decoding and features alone", "Ratio", "1,000 requests from 8 clients"]
head("Model", *titles, "Memory after each 1,000")
for recipe in ("auto", "acos"):
    with tempfile.TemporaryDirectory() as out:
        model = secondread.run(FILMS, out, recipe, classes=FILM_CLASSES, audit=False, quiet=True).model
        expected = model.predict(films, quiet=True)
        command = [*SECONDREAD, "serve", f"{out}/model.secondread", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
                row(f"`{recipe}`", *measured(server))
            finally:
                server.terminate()
