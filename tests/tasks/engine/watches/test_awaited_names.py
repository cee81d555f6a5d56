import glob

from hypothesis import given
from hypothesis import strategies as st

from servers.folders import name_matcher
from tasks.engine.watches.awaited_names import Patterns

TEXT = st.text("ab.*?[]!", max_size=4)
PIECES = st.lists(st.sampled_from(["*", "?", "[ab]", "["]) | TEXT.map(glob.escape), max_size=3)


@given(st.lists(PIECES.map("".join).filter(bool), max_size=6), st.lists(TEXT.filter(bool)))
def test_the_index_finds_what_trying_each_pattern_finds(patterns, names):
    index = Patterns([*patterns, *map(glob.escape, names)])
    for name in names:
        tried = {*patterns, *map(glob.escape, names)}
        assert sorted(index.matching(name)) == sorted(p for p in tried if name_matcher(p, "")(name))
