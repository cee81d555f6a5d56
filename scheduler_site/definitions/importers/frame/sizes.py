"""How much an import adds to a definition file, counted as that file's limits count."""

from collections import Counter

from scheduler_site.definitions.parsing import files


def size_of(value: object) -> Counter[str]:
    values = characters = 0
    waiting = [value]
    while waiting:
        values += 1
        each = waiting.pop()
        if isinstance(each, dict):
            waiting += [*each, *each.values()]
        elif isinstance(each, list):
            waiting += each
        else:
            characters += len(str(each))
    return Counter(values=values, characters=characters)


def fits_a_file(size: Counter[str]) -> bool:
    return size["values"] <= files.MAX_VALUES and size["characters"] <= files.MAX_BYTES
