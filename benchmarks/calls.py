"""For commands.py: the seconds of each Python call, and of a study's last steps, in one fresh process.

python calls.py FILMS.csv ROWS OUT TURNS
"""

import json
import sys
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import inputs

import secondread

sheet, frame, out = Path(sys.argv[1]), inputs.frame(int(sys.argv[2])), Path(sys.argv[3])
seconds = defaultdict(list)


def timed(title, function):
    def call(*arguments, **options):
        started, result = time.perf_counter(), function(*arguments, **options)
        seconds[title].append(time.perf_counter() - started)
        return result

    return call


study = import_module("secondread.study.run")
study.run_audit = timed("The audit within `run`", study.run_audit)
study.render = timed("The report within `run`", study.render)
study.folder.write_study = timed("Saving within `run`", study.folder.write_study)
for _ in range(int(sys.argv[4])):
    timed("`check`, a data frame", secondread.check)(frame, quiet=True)
    timed("`extract`, films", secondread.extract)(sheet, "acos", quiet=True)
    timed("`run`, films", secondread.run)(sheet, out, quiet=True)
    model = timed("`load_model`", secondread.load_model)(out / "model.secondread")
    timed("`Model.predict`, one film", model.predict)(sheet.with_name("0.jpg"), quiet=True)
print(json.dumps(seconds))
