"""Errors that a user can act on."""


class PcdataError(Exception):
    """The user's mistake or the machine's, in a sentence that names the cause and the fix."""


class UnreadableFile(PcdataError):
    """A file's content cannot be decoded. `reason` is what its manifest row will say."""

    def __init__(self, message: str, reason: str = "unreadable") -> None:
        super().__init__(message)
        self.reason = reason
