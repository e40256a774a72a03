"""The scores that the examples of docs/pitfalls.md give."""

import re

from timing import HERE, head, row

page, names = (HERE.parent / "docs/pitfalls.md").read_text("utf-8"), {}
exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
head("Pitfall", "AUC, done wrongly", "Done rightly")
for title, key in zip(re.findall("^## (.*)", page, re.M), names["wrong"], strict=True):
    row(title, f"{names['wrong'][key]:.2f}", f"{names['right'][key]:.2f}")
