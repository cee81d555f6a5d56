"""How Unfold looks."""

UNFOLD = {"SITE_TITLE": "Dueline", "SITE_HEADER": "Dueline"}
