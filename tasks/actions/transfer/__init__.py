"""The `transfer` task type."""
