"""The failures that a user can mend. Each message names the cause and the remedy."""


class CopyliftError(Exception):
    """Root of every error that copylift raises on purpose."""


class InputError(CopyliftError):
    """A file, option or setting is wrong."""


class NotReadyError(CopyliftError):
    """The workspace lacks the data or the model that a request needs."""


class UnavailableError(CopyliftError):
    """The database or a pretrained model cannot be reached."""


class ForbiddenError(CopyliftError):
    """The person's role does not allow the action."""


class ConflictError(CopyliftError):
    """Somebody else changed the thing since the person saw it."""


class RepeatedError(CopyliftError):
    """The same request was carried out before, and nothing is done again."""
