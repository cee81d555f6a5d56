class Refused(Exception):
    """A request that cannot be met as things stand. The message is for the person who made it."""
