"""A command's user, who is shown all that is found in a table, and is advised in flags."""

import re

from orthogon.cli.display._console import console, track
from orthogon.cli.display._summary import MOST_REMARKS, show_summary
from orthogon.data._choice import Choice
from orthogon.data._listener import Listener
from orthogon.data._unseen import Unseen


class Terminal(Listener):
    track = staticmethod(track)

    def option(self, name: str, value: object = None) -> str:
        flag = name.replace("_", "-")
        if value is None or value is True:
            return f"--{flag}"
        if value is False:
            return "--month-first" if name == "day_first" else f"--no-{flag}"
        return f"--{flag} {value}" if re.fullmatch(r"[\w-]+", str(value)) else f"--{flag} {value!r}"

    def task(self, classify: bool) -> str:
        return "pass --task classification" if classify else "pass --task regression"

    def say(self, remark: str) -> None:
        console.print(remark)

    def warn(self, message: str) -> None:
        console.print(message)

    def review(self, choice: Choice) -> None:
        """Print what was understood, and only then refuse what cannot be read."""
        show_summary(choice)
        choice.check()

    def report_unseen(self, unseen: Unseen) -> None:
        for finding in sorted(unseen.findings(), key=lambda own: not own.is_alarming)[
            :MOST_REMARKS
        ]:
            self.say(finding.message)
