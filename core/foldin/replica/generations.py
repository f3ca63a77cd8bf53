"""Which model a reader may answer from. Handed the records, it does no I/O."""

from collections import defaultdict

from foldin.replica.table import PublishedTable
from foldin.wire.factors import FactorUpdate
from foldin.wire.models import ModelInfo, ShardComplete


class Generations:
    """Each model's vectors are kept apart until it is whole."""

    def __init__(self) -> None:
        self.model, self.newest = 0, 0
        self.table: PublishedTable | None = None
        self._tables = defaultdict[int, PublishedTable](PublishedTable)
        self._infos: dict[int, ModelInfo] = {}
        self._markers: dict[int, ShardComplete] = {}

    def announce(self, news: ModelInfo | ShardComplete) -> None:
        if isinstance(news, ModelInfo):
            self._infos[news.model] = news
        else:
            self._markers[news.shard] = news
        self._hear_of(news.model)

    def update(self, update: FactorUpdate) -> bool:
        """Whether it shows at once. A tombstone names no model, and holds for all."""
        if not update.ratings:
            for table in self._tables.values():
                table.drop(update.kind, update.id)
            return bool(self.model)
        self._hear_of(update.model)
        if update.model in (self.model, self.newest):
            self._tables[update.model].put(update.kind, update.id, update.vector, update.ratings)
        return update.model == self.model

    @property
    def candidate(self) -> int | None:
        """The newest model, if it is not the current one and every shard has published it."""
        if self.newest == self.model or not (info := self._infos.get(self.newest)):
            return None
        markers = [self._markers.get(shard) for shard in range(info.shards)]
        return info.model if all(own and own.model == info.model for own in markers) else None

    def switch(self) -> None:
        """Call once the factors have been read to where they ended when there was a candidate.

        The markers' offsets are not enough: compaction may have removed a record in favour of one
        of a later model, which then shows by that end.
        """
        self.model, self.table = self.newest, self._tables[self.newest]
        self.table.describe(self._infos[self.model])
        self._forget_the_rest()

    def _hear_of(self, model: int) -> None:
        if model > self.newest:
            self.newest = model
            self._forget_the_rest()

    def _forget_the_rest(self) -> None:
        for model in self._tables.keys() - {self.model, self.newest}:
            del self._tables[model]
        self._infos = {model: info for model, info in self._infos.items() if model >= self.newest}
