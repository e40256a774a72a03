"""The table of docs/options.md, from the commands' own help."""

from collections import defaultdict

from timing import head, row
from typer.main import get_command

from secondread.cli.app import app

takers = defaultdict(list)
for name, command in get_command(app).commands.items():
    for option in (one for one in command.params if one.param_type_name == "option"):
        value = "" if option.is_flag else f" {option.metavar or 'TEXT'}".replace("|", "\\|")
        takers[f"`{option.opts[0]}{value}`", option.help].append(name)
head("Option", "Of", "Means")
for (option, text), names in sorted(takers.items()):
    row(option, ", ".join(names), text)
