"""The exception for errors that a user can correct."""


class UserError(Exception):
    """Invalid input or settings. The one-line message names the file or parameter, and the fix."""
