"""A live copy of the published factors."""

from foldin.replica.client import Replica

__all__ = ["Replica"]
