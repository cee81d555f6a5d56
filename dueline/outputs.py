"""The named outputs that a task declares, and that later tasks read."""

#: For all the values of one attempt together.
MAX_OUTPUTS_BYTES = 1_000_000
