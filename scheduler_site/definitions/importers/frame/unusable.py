"""How a reader gives up on one job, from deep inside it."""

from scheduler_site.definitions.importers.frame.sources import Place


class Unusable(Exception):
    """No task can be made that does what the job did. The reader leaves the job out."""

    def __init__(self, place: Place, text: str) -> None:
        super().__init__(text)
        self.place, self.text = place, text
