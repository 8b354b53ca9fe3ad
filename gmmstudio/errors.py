"""The errors that GMM Studio raises on purpose."""


class GmmStudioError(Exception):
    """A failure whose message is written for the user: the cause, then the remedy."""


class InputError(GmmStudioError, ValueError):
    """A file, an array or a setting cannot be used."""


class Cancelled(Exception):
    """The user gave up on the running work."""
