"""Harmless examples: a shop's nightly batch, which needs no network and no server."""

from scheduler_site.demo.loading import load_examples

__all__ = ["load_examples"]
