"""Whether foldin may send events to the ratings topic."""

from foldin.errors import InputError
from foldin.event_fields import EventFields
from foldin.kafka.registry import Registry
from foldin.settings import Settings


def require_own_format(settings: Settings) -> None:
    """Events in foldin's JSON would not be read back from such a topic, and could harm others."""
    topic = settings.names.ratings
    if settings.events != EventFields() or (
        settings.registry and Registry(settings).has_values_of(topic)
    ):
        raise InputError(f"{topic} has a format of its own, so send ratings with its producers")
