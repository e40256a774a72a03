"""Columns of a table that tell what became of a patient, or when they were seen, and so give a label away."""

import re

import numpy as np

from secondread.cohort.columns import is_radiomic, key, words_of

_OUTCOME = re.compile(
    r"surv|surviv\w+|followup|fu|fup|futime|os|pfs|dfs|rfs|dss|css|efs|dmfs|lrfs|lrrfs|mfs|tte|los|events?|"
    r"dfi|pfi|ttf|ttr|ttp|lenfol|tstop|followed|"
    r"censor\w*|death|dead|died|deceased|alive|mortality|recurrence|recurred|relapsed?|progression|progressed"
)
_OUTCOME_PHRASE = re.compile(
    r"followup|^(vital|patient)?status$|lengthofstay|lastcontact|lastvisit|lastseen|^daysto|^(surv|os|pfs|dfs|rfs|fu)"
    r"(time|days|months|years|yrs|status|event)|^(days|months|years)(fu|followed)"
)
_DATE = re.compile(
    r"dates?|datetime|timestamp|datum|fecha|dob|dod|"
    r"(study|series|scan|exam|acquisition|content|visit|birth|death|surgery|admission|diagnosis|start|end)(date|time)"
)
_TIME = re.compile(r"times?|duration|timeto\w+|(?!lifetime)\w+time")
_UNIT = re.compile(r"days?|weeks?|months?|mos|mths|years?|yrs?")
# These make a time a measurement, such as the time to peak of a perfusion curve, or a patient's age in months.
_MEASURED = re.compile(
    r"age|aged|old|pack|packs|smok\w+|education|school\w*|gestation\w*|per|peak|max|maximum|transit|arrival|delay|"
    r"relaxation|echo|repetition|inversion|prothrombin|thromboplastin|thrombin|clotting|bleeding|reaction|"
    r"acceleration|deceleration|ejection|doubling|rise|wash\w*|half|qrs|qt|sleep|ms|msec"
)
_NOT_FOLLOW_UP = re.compile(r"timetopeak|(transit|relaxation|echo|reaction|prothrombin|t[12](star)?)time|oscalcis")
_PERFUSION = {"mtt", "cbf", "cbv", "tmax", "ktrans", "peak", "washout", "perfusion"}
_FEWEST_ROWS = 10  # with fewer, measurements may all lie within a range of dates by chance


def is_follow_up(heading: str, header: list[str]) -> bool:
    """Whether a heading names an outcome, a time until one, or a date."""
    words = words_of(heading)
    if is_radiomic(heading):
        return False
    if "os" in words and ["od" if word == "os" else word for word in words] in map(words_of, header):
        return False  # the left eye, beside the right one
    if "ttp" in words and any(_PERFUSION.intersection(words_of(other)) for other in header):
        return False  # the time to peak, and not to progression
    if _NOT_FOLLOW_UP.search(key(heading)):
        return False
    if _OUTCOME_PHRASE.search(key(heading)) or any(_OUTCOME.fullmatch(w) or _DATE.fullmatch(w) for w in words):
        return True
    if any(map(_MEASURED.fullmatch, words)):
        return False
    # A unit beside a number is a time point, as in volume_day_7.
    is_time_point = any(map(str.isdigit, words))
    return any(_TIME.fullmatch(word) or (_UNIT.fullmatch(word) and not is_time_point) for word in words)


def holds_dates(values: np.ndarray) -> bool:
    """Whether a column holds years, dates such as 20200416 or 202004, a spreadsheet's day numbers or Unix times."""
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_ROWS or (values != np.floor(values)).any():
        return False

    def within(numbers: np.ndarray, low: float, high: float) -> bool:
        return bool(low <= numbers.min() and numbers.max() <= high)

    days = values // 1e6 if values.min() > 1e13 else values  # without a time of day
    for months in (values, days // 100):
        if within(months // 100, 1900, 2100) and within(months % 100, 1, 12):
            return True
    return any(within(values, *span) for span in [(1900, 2050), (36_526, 49_310), (9.4e8, 2.1e9), (9.4e11, 2.1e12)])
