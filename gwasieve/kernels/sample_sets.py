"""The fewest, smallest sets of samples whose counts give every diagnosis's cases and controls.

Diagnoses are rare, and exclusions are few or shared. So each set is counted once, by its smaller side, and controls
mostly come by subtraction.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gwasieve.kernels.tables import GenotypeCounts

_EVERYONE = 0  # the first set: all who are a case or control of anything


class SetLayout(NamedTuple):
    """For each diagnosis, how its cases and controls follow from the sets."""

    case_set: Any
    case_flipped: Any  # the set holds everyone but the cases
    group_set: Any  # its controls, or its cases and controls together
    group_flipped: Any
    group_has_cases: Any

    def table(self, counts: Any, diagnosis: Any = slice(None), marker: Any = slice(None)) -> GenotypeCounts:
        """From counts of shape (sets, 3, markers): every cell, or those at two index vectors."""
        case_set, case_flipped, group_set, group_flipped, group_has_cases = (field[diagnosis] for field in self)
        if isinstance(marker, slice):
            case_flipped, group_flipped, group_has_cases = (
                x[:, None] for x in (case_flipped, group_flipped, group_has_cases)
            )

        def side(sets: Any, flipped: Any, copies: int) -> Any:
            counted = counts[sets, copies, marker]
            return counted + flipped * (counts[_EVERYONE, copies, marker] - 2 * counted)

        cases = [side(case_set, case_flipped, copies) for copies in range(3)]
        controls = [side(group_set, group_flipped, copies) - group_has_cases * cases[copies] for copies in range(3)]
        return GenotypeCounts(*cases, *controls)


def choose_sets(cases: NDArray[np.uint8], controls: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], SetLayout]:
    """The sets' members and the layout, from bit rows of each diagnosis's cases and controls."""
    everyone = np.bitwise_or.reduce(cases, axis=0) | np.bitwise_or.reduce(controls, axis=0)
    people = _size(everyone)
    sets = {everyone.tobytes(): _EVERYONE}

    def add(members: NDArray[np.uint8]) -> tuple[int, bool]:
        flipped = people > _size(members) > people / 2
        return sets.setdefault((everyone & ~members if flipped else members).tobytes(), len(sets)), flipped

    # Hashes only steer the cost: a collision cannot change a count.
    sharers = Counter(hash(group.tobytes()) for a, b in zip(cases, controls, strict=True) for group in (b, a | b))

    def cost(group: NDArray[np.uint8]) -> float:
        size = _size(group)
        return min(size, people - size) / sharers[hash(group.tobytes())]

    rows = []
    for own, others in zip(cases, controls, strict=True):
        has_cases = cost(own | others) <= cost(others)
        rows.append((*add(own), *add(own | others if has_cases else others), has_cases))
    members = np.frombuffer(b"".join(sets), np.uint8).reshape(len(sets), -1)
    return members, SetLayout(*np.array(rows, np.int32).T.copy())


def _size(members: NDArray[np.uint8]) -> int:
    return int(np.bitwise_count(members).sum(dtype=np.int32))
