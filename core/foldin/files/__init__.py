"""Reading rating files."""

from foldin.files.reading import read_ratings

__all__ = ["read_ratings"]
