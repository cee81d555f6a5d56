"""The warning before a deadline is missed. It imports nothing, since `process` starts Django."""
