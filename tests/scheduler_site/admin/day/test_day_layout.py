import random
import re
from itertools import combinations

from scheduler_site.admin.day.day_layout import NODE_HEIGHT, NODE_WIDTH, lay_out


def some_graph(seed, has_cycles=False):
    """With several parts, nodes without links, and ids in no order."""
    chance = random.Random(seed)
    nodes = chance.sample(range(1, 60), chance.randint(2, 25))
    pairs = [chance.sample(nodes, 2) for _ in range(chance.randint(0, 45))]
    links = {tuple(pair if has_cycles else sorted(pair, key=nodes.index)) for pair in pairs}
    return nodes, sorted(links)


def ends_of(line):
    start = tuple(map(int, re.match(r"M(\d+) (\d+)", line).groups()))
    last_curve = re.findall(r"C[\d ]+ (\d+)H", line)
    return start, (int(re.search(r"H(\d+)m", line)[1]), int((last_curve or [start[1]])[-1]))


def test_nodes_lie_apart_within_the_picture_and_each_line_joins_its_two():
    for seed in range(400):
        nodes, links = some_graph(seed, has_cycles=seed % 2)

        layout = lay_out(nodes, links)

        assert (set(layout.places), set(layout.lines)) == (set(nodes), set(links))
        for x, y in layout.places.values():
            assert 0 < x < layout.width - NODE_WIDTH
            assert 0 < y < layout.height - NODE_HEIGHT
        for (x, y), (other_x, other_y) in combinations(layout.places.values(), 2):
            assert abs(x - other_x) > NODE_WIDTH or abs(y - other_y) > NODE_HEIGHT, seed
        for link, line in layout.lines.items():
            (x, y), (to_x, to_y) = (layout.places[pk] for pk in link)
            assert x < to_x or seed % 2
            sides = (x + NODE_WIDTH, to_x - 1) if x < to_x else (x, to_x + NODE_WIDTH + 1)
            middle = NODE_HEIGHT // 2
            assert ends_of(line) == ((sides[0], y + middle), (sides[1], to_y + middle)), seed


def test_the_same_graph_in_another_order_gets_the_same_places():
    for seed in range(100):
        nodes, links = some_graph(seed, has_cycles=seed % 2)

        assert lay_out(nodes, links).places == lay_out(nodes[::-1], links[::-1]).places, seed


def test_a_long_line_goes_round_the_node_between_its_ends():
    layout = lay_out([1, 2, 3], [(1, 2), (2, 3), (1, 3)])

    level = int(re.search(r"C[\d ]+ (\d+)H", layout.lines[1, 3])[1])
    top = layout.places[2][1]
    assert not top <= level <= top + NODE_HEIGHT


def test_hundreds_of_long_lines_are_all_drawn_and_only_some_get_gaps():
    links = [(pk, pk + 1) for pk in range(249)] + [(pk, 249) for pk in range(248)]

    layout = lay_out(range(250), links)

    assert set(layout.lines) == set(links)
    # With a gap for each, the last column but one would be 248 lines high.
    assert layout.height < 40 * NODE_HEIGHT
