"""Messages and progress bars, on standard error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console

from secondread.errors import Fault, counted, printable


def _duration(seconds: float) -> str:
    return counted(round(seconds / 60), "minute") if seconds < 7200 else counted(round(seconds / 3600), "hour")


class Terminal:
    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, text: str) -> None:
        if not self._quiet:
            self._console.print(printable(text))

    def notes(self, notes: Sequence[str], skipped: Sequence[Fault] = ()) -> None:
        for line in [f"Skipped {fault}" for fault in skipped] + [f"Note: {note}" for note in notes]:
            self.say(line)

    @contextmanager
    def progress(self, title: str, total: float) -> Iterator[Callable[[float], None]]:
        """Yields a function that advances the bar, from any thread."""
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        with Progress(
            TextColumn(f"{title:<18}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            disable=self._quiet or total <= 1,
            refresh_per_second=4,
            speed_estimate_period=600,
        ) as bar:
            task = bar.add_task(title, total=total)
            told = 0.0

            def advance(amount: float) -> None:
                """A log shows no moving bar, so a long job also says how long it will take."""
                nonlocal told
                bar.advance(task, amount)
                elapsed, done = bar.tasks[0].elapsed or 0, bar.tasks[0].completed
                expected = elapsed * total / done if done else 0
                if elapsed > 10 and expected > 45 and abs(expected - told) > max(told / 2, 45):
                    told = expected
                    self.say(f"{title}: expected time about {_duration(expected)} in all.")

            yield advance
            bar.update(task, completed=total)
