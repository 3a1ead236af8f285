"""The exceptions that hgm raises. Every message is one line."""


class HGMError(Exception):
    """The base of every error that hgm raises."""


class InputError(HGMError, ValueError):
    """The input is malformed or has no answer."""


class NoTableError(InputError):
    """No table has these margins and the zeros of p."""


class TooLargeError(HGMError):
    """The work would pass the limit on time or memory."""


class VerificationError(HGMError):
    """A result failed its own check and was withheld."""
