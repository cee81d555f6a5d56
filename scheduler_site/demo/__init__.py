"""The demo: a shop's night of a few minutes, which needs no network and no server."""

from scheduler_site.demo.guide import next_step
from scheduler_site.demo.loading import AlreadyPlayed, day_path, load_examples, start_night

__all__ = ["AlreadyPlayed", "day_path", "load_examples", "next_step", "start_night"]
