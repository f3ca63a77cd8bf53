"""How often Python looks for reference cycles."""

import atexit
import gc

_USUAL = gc.get_threshold()


def collect_seldom() -> None:
    """Imports make many objects that last. Scanning them slows both the start and the end."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def collect_as_usual() -> None:
    """For a service, in which a forgotten cycle could hold on to an old model."""
    gc.set_threshold(*_USUAL)
