"""Reading rating files."""

from foldin.files.portions import read_ratings

__all__ = ["read_ratings"]
