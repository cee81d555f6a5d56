import os

import pytest

from dueline import Failure
from servers.secret_files import MAX_SECRET_FILE_BYTES, read_secret


@pytest.mark.parametrize(
    ("content", "secret"),
    [
        (b"word", "word"),
        (b" word \n", " word "),
        (b"\xef\xbb\xbfw\xc3\xb6rd\r\n", "wörd"),
        (b"one\ntwo\n\n", "one\ntwo\n"),
    ],
)
def test_only_a_final_line_break_is_dropped(tmp_path, content, secret):
    (tmp_path / "key").write_bytes(content)
    assert read_secret(f"{tmp_path}/key", "a test") == secret


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.write_text("\n"), "is empty"),
        (lambda path: path.mkdir(), "is not a regular file"),
        (os.mkfifo, "is not a regular file"),
        (lambda path: path.symlink_to(path), "cannot be read"),
        (lambda path: path.write_bytes(b"w\xf6rd"), "is not UTF-8"),
        (lambda path: path.write_text("word", "utf-16-le"), "is not UTF-8"),
        (lambda path: path.write_text("x" * (MAX_SECRET_FILE_BYTES + 1)), "holds more than"),
    ],
)
def test_a_file_that_holds_no_secret_says_why(tmp_path, make, problem):
    make(tmp_path / "key")
    with pytest.raises(Failure, match=f"file {tmp_path}/key, for a test, {problem}"):
        read_secret(f"{tmp_path}/key", "a test")
