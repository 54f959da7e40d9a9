"""Which columns of a wide table are meant by --diagnoses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gwasieve.errors import InputError
from gwasieve.io.matching import FAMILY_NAMES, plain_name
from gwasieve.io.sex import SEX_NAMES
from gwasieve.io.table import Table, listing

NEVER_SCANNED = {"iid", "pat", "mat", "sid", *FAMILY_NAMES, *SEX_NAMES}


@dataclass(frozen=True)
class Choice:
    columns: list[int]  # to be read, in the table's order
    optional: frozenset[int]  # those asked for only by `all`, which are left out unless they hold case statuses
    is_explicit: bool


def choose_columns(table: Table, diagnoses: Sequence[str] | None, reserved: Collection[int]) -> Choice:
    """`reserved` columns serve another purpose, such as IDs."""
    eligible = {
        column: name
        for column, name in enumerate(table.names)
        if name and column not in reserved and plain_name(name) not in NEVER_SCANNED
    }
    if not eligible:
        raise InputError(
            f"{table.origin} has no column that could be a diagnosis: it has {listing(table.names)}. "
            "Add one column a diagnosis."
        )
    if diagnoses is None:
        return Choice(list(eligible), frozenset(), is_explicit=False)
    choices = f"The choices are: {listing(list(eligible.values()))}."
    by_name: dict[str, int] = {name: column for column, name in eligible.items()}
    named: set[int] = set()
    wants_all = False
    for term in map(str.strip, map(str, [diagnoses] if isinstance(diagnoses, str) else diagnoses)):
        if term in by_name:
            named.add(by_name[term])
        elif term == "all":
            wants_all = True
        elif term and term in table.names:
            raise InputError(f"{table.origin}, column {term}: IDs, sex and covariates are never scanned. {choices}")
        elif found := [column for column, name in eligible.items() if fnmatchcase(name, term)]:
            named.update(found)
        else:
            raise InputError(f'{table.origin}: --diagnoses "{term}" matches no column. {choices}')
    if not named and not wants_all:
        raise InputError(f"{table.origin}: --diagnoses names nothing. {choices}")
    optional = frozenset(eligible.keys() - named if wants_all else ())
    return Choice(sorted(named | optional), optional, is_explicit=True)
