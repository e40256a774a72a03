"""What the benchmarks share. Each prints Markdown for the docs, and any remarks to standard error."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
DATA = Path(os.environ.get("SECONDREAD_TEST_DATA", HERE.parent.parent / "shared" / "data"))
PEER_PYTHON = os.environ.get("PEER_PYTHON", str(HERE.parent / ".venv-peers" / "bin" / "python"))
MAFESE_PYTHON = os.environ.get("MAFESE_PYTHON", str(HERE.parent / ".venv-peers" / "mafese" / "bin" / "python"))
PICTOLOGICS_PYTHON = os.environ.get("PICTOLOGICS_PYTHON", str(HERE.parent / ".venv-peers/pictologics/bin/python"))
SECONDREAD = [sys.executable, "-m", "secondread"]
FILMS, FILM_CLASSES = DATA / "cxr-ozturk/index.csv", "No_findings,Pneumonia,Covid-19"
TABLES = sorted(DATA.glob("radmlbench/datasets/*.gz"))


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""
    output: str
    remarks: str
    status: int


def milliseconds(function, inputs, repeats=9):
    """For one input: the best of several passes over all of them."""
    return min(timeit.repeat(lambda: [function(one) for one in inputs], number=1, repeat=repeats)) / len(inputs) * 1e3


def measure(command, may_fail=False, **environment):
    """Through GNU time, since a process started from here would count this one's memory as its own."""
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    with tempfile.NamedTemporaryFile("r") as peak:
        start, timed = time.perf_counter(), ["time", "--quiet", "-f", "%M", "-o", peak.name, *map(str, command)]
        done = subprocess.run(timed, capture_output=True, text=True, env=settings)
        if done.returncode and not may_fail:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        return Measured(time.perf_counter() - start, int(peak.read()) / 1024, done.stdout, done.stderr, done.returncode)


def head(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def remark(*words):
    print(*words, file=sys.stderr, flush=True)


def rounded(number):
    """To two digits, or to a whole number."""
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def duration(seconds):
    return f"{rounded(seconds)} s" if seconds >= 0.9995 else f"{rounded(1e3 * seconds)} ms"


def size(megabytes):
    return f"{megabytes:.0f} MB" if megabytes < 1000 else f"{megabytes / 1024:.1f} GB"


def ratio(above, below):
    return f"{rounded(above / below)}x"


def interval(estimate):
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**estimate)


def main(*jobs):
    """Runs the job that the command line names, in a folder that lasts as long."""
    named = {job.__name__: job for job in jobs}
    if len(sys.argv) != 2 or sys.argv[1] not in named:
        raise SystemExit(f"Give one of: {', '.join(named)}")
    with tempfile.TemporaryDirectory() as folder:
        named[sys.argv[1]](Path(folder))
