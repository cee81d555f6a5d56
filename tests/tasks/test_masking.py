from hypothesis import given
from hypothesis import strategies as st

from tasks.masking import Masker, mask

texts = st.text("ab ", max_size=6)


@given(secrets=st.lists(texts, max_size=3), pieces=st.lists(texts, max_size=8))
def test_masking_in_pieces_gives_what_masking_the_whole_does(secrets, pieces):
    masker = Masker(secrets)
    streamed = "".join(map(masker.feed, pieces)) + masker.feed("", final=True)
    assert streamed == mask("".join(pieces), secrets)


def test_a_secret_is_masked_inside_a_url_and_inside_json():
    assert mask('?key=p%40ss+%22x%22 {"key": "p@ss \\"x\\""}', ['p@ss "x"']) == (
        '?key=******** {"key": "********"}'
    )


def test_output_that_cannot_begin_a_secret_is_not_held_back():
    assert Masker(["hunter2"]).feed("progress: 10%") == "progress: 10%"
