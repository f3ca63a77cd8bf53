"""The factors as a consumer sees them: a table of the latest vector under each key."""

from collections.abc import Collection

import numpy as np

from foldin.arrays import Floats
from foldin.ids import Kind
from foldin.ranking import best_items, predicted_ratings
from foldin.wire.factors import FactorUpdate, decode_update
from foldin.wire.models import ModelInfo, decode_announcement
from foldin.wire.record import Record


class FactorTable:
    info: ModelInfo

    def __init__(self) -> None:
        self._records: dict[str, bytes] = {}

    def __len__(self) -> int:
        return len(self._records)

    def update(self, record: Record) -> None:
        key = (record.key() or b"").decode()
        if value := record.value():
            self._records[key] = value
        else:
            self._records.pop(key, None)

    def announce(self, record: Record) -> None:
        if isinstance(news := decode_announcement(record.value() or b""), ModelInfo):
            self.info = news

    def get(self, kind: Kind, name: str) -> FactorUpdate | None:
        record = self._records.get(f"{kind}:{name}")
        return decode_update(record) if record else None

    def predict(self, users: Collection[str], items: Collection[str]) -> Floats:
        vectors = self._vectors("user", users), self._vectors("item", items)
        return predicted_ratings(*vectors, self.info.rating_range)

    def recommend(self, user: str, n: int, exclude: Collection[str]) -> list[str]:
        items = [decode_update(value) for key, value in self._records.items() if key[0] == "i"]
        vectors = np.array([item.vector for item in items], np.float32)
        boosts = self.info.ranking.boosts(vectors, np.array([item.ratings for item in items]))
        allowed = np.array([item.id not in exclude for item in items])
        rows = best_items(vectors @ self._vectors("user", [user])[0] + boosts, allowed, n)
        return [items[row].id for row in rows]

    def _vectors(self, kind: Kind, names: Collection[str]) -> Floats:
        average = self.info.average_user if kind == "user" else self.info.average_item
        updates = (self.get(kind, name) for name in names)
        vectors = [update.vector if update else average for update in updates]
        return np.array(vectors, np.float32).reshape(len(names), len(average))
