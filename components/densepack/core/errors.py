"""The failures that a user can act on. Their messages give the cause and the remedy."""


class InputError(ValueError):
    """The settings or the data cannot be used as they are."""


class Refused(Exception):
    """A gate or a data check stopped the run."""
