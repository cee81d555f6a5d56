"""Runs an application's maintains when Dueline calls. Mount `dueline.callback.urls`."""
