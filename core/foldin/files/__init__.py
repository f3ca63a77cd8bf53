"""Reading rating files."""

from foldin.files.delimited import read_ratings

__all__ = ["read_ratings"]
