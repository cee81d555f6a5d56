"""Judges what became of a detached command that cannot be followed, or that left no exit code."""

from contextlib import suppress

from servers.ssh.detached_script import MARKER_DAYS

#: The server's clock counts whole seconds, and its answer takes time to arrive.
_MARGIN_SECONDS = 2


class Findings:
    def __init__(self, answer: str, age: float, since_at_start: str = "") -> None:
        """`answer` is what `RunFolder.inquest` printed, and `age` the seconds since the claim.

        `since_at_start` is what the file `since` held before the order to start, if that is known.
        """
        self._facts = {
            words[0]: words[1:] for words in map(str.split, answer.splitlines()) if words
        }
        self._age, self._since_at_start = age, since_at_start
        self.is_followable = "followable" in self._facts
        self.is_running = "running" in self._facts
        #: False if the server could not note the refusal, so that a start might still come.
        self.is_final = bool(self._facts.keys() & {"refused", "started", "foreign"})

    @property
    def has_restarted(self) -> bool:
        uptime = self._number("uptime")
        return uptime is not None and uptime < self._age

    @property
    def never_started(self) -> bool:
        """There was no marker, and one that had been made would still be there.

        A marker may be tidied away, removed with all the others, or lost unwritten in a crash.
        """
        uptime, now, since = map(self._number, ("uptime", "now", "since"))
        if "refused" not in self._facts or uptime is None or now is None or since is None:
            return False
        longest = self._age + _MARGIN_SECONDS
        has_folder_lasted = self._facts["since"][0] == self._since_at_start or longest < now - since
        is_marker_safe = has_folder_lasted and longest < min(uptime, MARKER_DAYS * 86_400)
        return is_marker_safe and not self.is_running

    def cause(self, server_name: str) -> str:
        if self.has_restarted:
            return f"{server_name} has restarted, so the command's outcome is unknown."
        if self.is_followable:
            return f"The shell that watched the command on {server_name} was killed."
        if "foreign" in self._facts:
            return f"~/.dueline-runs on {server_name} is not the login's own, so it was not read."
        if "refused" in self._facts:
            return f"{server_name} has no trace of the command, and may have lost its folder."
        return f"{server_name} has lost the command's folder, so its outcome is unknown."

    def _number(self, name: str) -> float | None:
        with suppress(LookupError, ValueError):
            return float(self._facts[name][0])
        return None
