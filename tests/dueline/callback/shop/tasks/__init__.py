"""Named like one of Dueline's own apps, which the client wheel must not bring along."""
