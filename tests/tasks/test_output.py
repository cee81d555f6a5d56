import pytest

from tasks import output
from tasks.engine import controls
from tasks.models import OutputChunk
from tests.support.factories import make_task


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [("Loading", True), ("ing... FAIL", True), ("kept", True), ("failedkept", False), ("%", False)],
)
def test_a_text_is_found_across_two_chunks_but_not_across_a_gap(db, wanted, is_found):
    execution = controls.launch(make_task("load"), "operator")
    for start, text in [(0, "Loading... "), (11, "failed"), (99, "kept")]:
        OutputChunk.objects.create(
            execution=execution, attempt=1, start=start, end=start + len(text), text=text
        )
    assert output.containing(wanted).exists() == is_found
