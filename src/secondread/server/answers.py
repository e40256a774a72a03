"""One case's answer."""

import base64
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, Field

from secondread.bundle.model import Model
from secondread.bundle.predictions import prediction_columns, prediction_table
from secondread.cohort.case import Case, Cohort
from secondread.errors import InputError
from secondread.features.extraction import describe_case
from secondread.features.portraits import portrait
from secondread.output import csv_bytes
from secondread.report.page import title_of


class Vote(BaseModel):
    voter: str
    phase: int
    vote: str
    probability: float = Field(description="The voter's own, before the final calibration.")


class Answer(BaseModel):
    case: str
    predicted: str
    probabilities: dict[str, float]
    threshold: float = Field(description="The probability that the predicted class had to reach.")
    prediction_set: list[str] = Field(description="The classes that cannot be ruled out.")
    refer: bool = Field(description="Whether a person should read the case.")
    reason: str
    votes: list[Vote]
    notes: list[str]
    picture: str | None = Field(default=None, description="A JPEG in base64. The last three need ?details=true.")
    heat_map: str | None = Field(default=None, description="A JPEG in base64, if the model has a network.")
    csv: list[str] | None = Field(default=None, description="The header and the row that `predict` writes.")


def answer(model: Model, case: Case, details: bool) -> Answer:
    model.clinical.screen(cohort := Cohort([case]))
    cohort.reject(model.lacks_mask)
    if cohort.faults:
        raise InputError(cohort.faults[0].problem)
    seen = describe_case(case, model.plan, None)
    table = model.arranged(seen.values[0][None], seen.names, cohort)
    judged, ballots = model.judge(table, {name: clue[None].astype(np.float32) for name, clue in seen.clues.items()})
    row: dict[str, Any] = {name: column[0] for name, column in prediction_columns(judged, model.classes).items()}
    votes = [
        Vote(
            voter=title_of(name),
            phase=phase,
            vote=" or ".join(model.classes[label] for label in outcomes[cast[name].predicted[0]]),
            probability=cast[name].probabilities[0, cast[name].predicted[0]],
        )
        for phase, (outcomes, voting, cast) in enumerate(
            zip(model.rule.phases, model.rule.voting, ballots, strict=True), 1
        )
        for name in voting
    ]
    given = Answer(
        case=case.name,
        predicted=row["predicted"],
        probabilities=dict(zip(model.classes, judged.probabilities[0].tolist(), strict=True)),
        threshold=row["threshold"],
        prediction_set=[name for name, member in zip(model.classes, judged.sets[0], strict=True) if member],
        refer=bool(row["refer"]),
        reason=row["reason"],
        votes=votes,
        notes=[f"{remark}." for remark in dict.fromkeys(seen.remarks)] + cohort.notes + model.caveats(),
    )
    if details:
        assert model.features
        given.picture = base64.b64encode(
            portrait(case, model.features, model.preparation, bool(model.modalities), 640)
        ).decode()
        given.csv = [
            line.decode() for line in csv_bytes(prediction_table({"case": [case.name]}, judged, model.classes))
        ]
        if model.embedder:
            heat = model.painter().paint(case, table[0], judged.predicted[0])
            given.heat_map = base64.b64encode(cv2.imencode(".jpg", heat)[1].data).decode()
    return given
