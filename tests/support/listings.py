"""Counts how often the folders of awaited files are listed."""

import pytest

from tasks.engine.watches import awaited_folders


@pytest.fixture
def listings(monkeypatch):
    """The paths that have been listed. The listings themselves are real."""
    paths, list_files = [], awaited_folders.list_files

    def recorded(server, path, matches):
        paths.append(path)
        return list_files(server, path, matches)

    monkeypatch.setattr(awaited_folders, "list_files", recorded)
    return paths
