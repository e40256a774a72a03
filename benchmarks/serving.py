"""A model of cxr-ozturk over HTTP: one prediction against decoding plus features, and 1,000 from 8 clients.

python benchmarks/serving.py MODEL
"""

import http.client
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import DATA, SECONDREAD

import secondread
from secondread.features.embedding import bag_of
from secondread.features.sets import PICTURE_SETS
from secondread.imaging.files import read_image

model, films = secondread.load_model(sys.argv[1]), sorted(DATA.glob("cxr-cohen/images/*"))[:100]
expected = model.predict(films, quiet=True)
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


def median_ms(job, inputs):
    times = []
    for one in inputs * 2:
        started = time.perf_counter()
        job(one)
        times.append(time.perf_counter() - started)
    return 1e3 * np.median(times[len(inputs) :])


def wrong_answers(client):
    connection, wrong = http.client.HTTPConnection("127.0.0.1", port), 0
    for place in np.random.default_rng(client).integers(len(contents), size=125):
        status, given = ask(connection, contents[place])
        if place >= len(films):
            wrong += status != 422
            continue
        row = expected.iloc[place]
        same = (given["predicted"], given["refer"]) == (row.predicted, row.refer)
        wrong += not (same and np.allclose(list(given["probabilities"].values()), list(row.filter(like="p_")), 0, 1e-9))
    return wrong


with subprocess.Popen([*SECONDREAD, "serve", sys.argv[1], "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
    try:
        port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
        with threadpool_limits(1):
            least = median_ms(features, films)
        one = http.client.HTTPConnection("127.0.0.1", port)
        ours = median_ms(lambda content: ask(one, content), contents[: len(films)])
        print(f"Over HTTP {ours:.1f} ms, decoding and features {least:.1f} ms: {ours / least:.2f} times")
        for turn in range(3):
            started = time.perf_counter()
            with ThreadPoolExecutor(8) as pool:
                wrong = sum(pool.map(wrong_answers, range(8 * turn, 8 * turn + 8)))
            memory = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024
            print(f"1,000 requests: {wrong} wrong, {time.perf_counter() - started:.1f} s, {memory:.0f} MB")
    finally:
        server.terminate()
