"""Errors that a user can act on. Each message is one line that names the cause."""


class FoldinError(Exception):
    """Base of every error that foldin raises on purpose."""


class InputError(FoldinError, ValueError):
    """Ratings, ids, times or settings that cannot be used."""

    @classmethod
    def from_validation(cls, error: Exception) -> "InputError":
        """Put the field first in one of msgspec's messages."""
        problem, _, field = str(error).partition(" - at `$.")
        return cls(f"{field.rstrip('`')}: {problem}".removeprefix(": ").replace("`", ""))


class StoreError(FoldinError):
    """A snapshot that is missing, damaged or was beaten to its number."""


class StreamError(FoldinError):
    """Kafka is in a state in which going on would give wrong results."""
