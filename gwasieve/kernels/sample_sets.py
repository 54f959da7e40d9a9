"""The fewest, smallest sets of samples whose counts give every diagnosis's cases and controls.

Diagnoses are rare, and exclusions are few or shared. So each set is counted by its smaller side, each group
once, and controls mostly come by subtraction.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gwasieve.kernels.tables import GenotypeCounts

_EVERYONE = 0  # the first set: all who are a case or control of anything


class SetLayout(NamedTuple):
    """For each diagnosis, how its cases and controls follow from the sets."""

    case_flipped: Any  # set 1 + d holds everyone but the cases of diagnosis d, rather than those cases
    group_set: Any  # its controls, or its cases and controls together
    group_flipped: Any
    group_has_cases: Any

    def every_table(self, counts: Any) -> GenotypeCounts:
        """(diagnoses, markers) tables, from counts of shape (sets, 3, markers)."""
        diagnoses = len(self.group_set)
        # Without exclusions every group is everyone, and a copy of the counts can be spared.
        groups = counts[self.group_set] if len(counts) > 1 + diagnoses else counts[:1]
        sets = (counts[:1], counts[1 : 1 + diagnoses], groups)
        return self._combine((slice(None), None), *([each[:, copies] for copies in range(3)] for each in sets))

    def tables_at(self, counts: Any, diagnosis: Any, marker: Any) -> GenotypeCounts:
        sets = (_EVERYONE, 1 + diagnosis, self.group_set[diagnosis])
        return self._combine(diagnosis, *(counts[each, :, marker].T for each in sets))

    def _combine(self, diagnosis: Any, everyone: Any, case_sets: Any, groups: Any) -> GenotypeCounts:
        def side(counted: Any, flipped: Any, copies: int) -> Any:
            return counted[copies] + flipped[diagnosis] * (everyone[copies] - 2 * counted[copies])

        cases = [side(case_sets, self.case_flipped, copies) for copies in range(3)]
        groups = [side(groups, self.group_flipped, copies) for copies in range(3)]
        controls = [group - self.group_has_cases[diagnosis] * own for group, own in zip(groups, cases, strict=True)]
        return GenotypeCounts(*cases, *controls)


def choose_sets(cases: NDArray[np.uint8], controls: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], SetLayout]:
    """The sets' members and the layout, from bit rows of each diagnosis's cases and controls."""
    everyone = np.bitwise_or.reduce(cases, axis=0) | np.bitwise_or.reduce(controls, axis=0)
    people = _size(everyone)
    groups = {everyone.tobytes(): _EVERYONE}

    def smaller_side(members: NDArray[np.uint8]) -> tuple[bytes, bool]:
        flipped = people > _size(members) > people / 2
        return (everyone & ~members if flipped else members).tobytes(), flipped

    # Hashes only steer the cost: a collision cannot change a count.
    sharers = Counter(hash(group.tobytes()) for a, b in zip(cases, controls, strict=True) for group in (b, a | b))

    def cost(group: NDArray[np.uint8]) -> float:
        size = _size(group)
        return min(size, people - size) / sharers[hash(group.tobytes())]

    case_sets, rows = [], []
    for own, others in zip(cases, controls, strict=True):
        has_cases = cost(own | others) <= cost(others)
        case_set, case_flipped = smaller_side(own)
        group, group_flipped = smaller_side(own | others if has_cases else others)
        case_sets.append(case_set)
        rows.append((case_flipped, groups.setdefault(group, len(cases) + len(groups)), group_flipped, has_cases))
    first, *rest = groups
    members = np.frombuffer(b"".join([first, *case_sets, *rest]), np.uint8).reshape(-1, len(everyone))
    return members, SetLayout(*np.array(rows, np.int32).T.copy())


def _size(members: NDArray[np.uint8]) -> int:
    return int(np.bitwise_count(members).sum(dtype=np.int32))
