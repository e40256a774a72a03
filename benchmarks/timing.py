"""What the benchmarks share."""

import os
import subprocess
import sys
import time
import timeit
from pathlib import Path

HERE = Path(__file__).parent
DATA = Path(os.environ.get("SECONDREAD_TEST_DATA", HERE.parent.parent / "shared" / "data"))
PEER_PYTHON = os.environ.get("PEER_PYTHON", str(HERE.parent / ".venv-peers" / "bin" / "python"))
MAFESE_PYTHON = os.environ.get("MAFESE_PYTHON", str(HERE.parent / ".venv-peers" / "mafese" / "bin" / "python"))
PICTOLOGICS_PYTHON = os.environ.get("PICTOLOGICS_PYTHON", str(HERE.parent / ".venv-peers/pictologics/bin/python"))
SECONDREAD = [sys.executable, "-m", "secondread"]


def milliseconds(function, inputs, repeats=9):
    """For one input: the best of several passes over all of them."""
    return min(timeit.repeat(lambda: [function(one) for one in inputs], number=1, repeat=repeats)) / len(inputs) * 1e3


def measure(command, **environment):
    """A command's seconds, the peak megabytes of its largest process, and its output."""
    start = time.perf_counter()
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=settings) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output
