"""The error for anything that the user can put right."""


class InputError(ValueError):
    """Refused input or usage. The message gives the file, the place, the value and the remedy."""
