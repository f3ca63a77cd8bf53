"""What must hold before a worker reads its first event."""

from confluent_kafka.admin import AdminClient

from foldin.errors import StreamError
from foldin.kafka.provision import ensure_topics
from foldin.kafka.reading import read_all
from foldin.kafka.topics import Topic, check_log
from foldin.settings import Settings
from foldin.store import Manifest, Store
from foldin.wire.checkpoint import Checkpoint
from foldin.wire.models import ModelInfo, decode_announcement


def prepare(settings: Settings, admin: AdminClient) -> tuple[dict[str, Topic], Manifest | None]:
    """The topics and the store's manifest, if they are safe and belong together."""
    names, store = settings.names, Store(settings.store)
    manifest = store.newest_readable()
    topics = ensure_topics(admin, names, manifest.shards if manifest else settings.shards)
    if manifest:
        check_log(topics[names.log], manifest)
    # The group's checkpoints say the same, until they expire.
    values = (record.value() for record in read_all(settings, admin, topics[names.models]))
    for news in map(decode_announcement, filter(None, values)):
        if isinstance(news, ModelInfo):
            manifest = manifest or store.newest_readable()
            check_published(store, manifest, news)
    return topics, manifest


def check_published(store: Store, manifest: Manifest | None, found: ModelInfo | Checkpoint) -> None:
    ours = manifest and manifest.store_id == found.store_id
    if not (manifest and ours and (found.model <= manifest.model or found.model <= store.newest())):
        raise StreamError(
            f"the published factors are of a model {found.model} that {store.root} lacks: "
            "use the store that they came from, or start afresh with another --prefix"
        )
