import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foldin import Ratings
from foldin.event_fields import EventFields
from foldin.settings import Settings
from foldin.synthetic import synthetic_ratings
from foldin_stream.events.decoding import Decoder

LATER = 1_700_000_000  # than every synthetic rating
FOLDIN = [sys.executable, "-m", "foldin_cli"]


def as_ratings(events):
    """From (user, item, rating or None for a delete, seconds)."""
    users, items, values, times = zip(*events, strict=True)
    return Ratings(users, items, values, times, deleted=[value is None for value in values])


def as_tuples(ratings):
    columns = (
        ratings.users,
        ratings.items,
        ratings.values.tolist(),
        (ratings.times // 1000).tolist(),
    )
    return list(zip(*columns, strict=True))


def write_csv(path, ratings):
    lines = (",".join(map(str, row)) for row in as_tuples(ratings))
    path.write_text("\n".join(["user,item,rating,timestamp", *lines]) + "\n")
    return path


def write_partitioned(folder, ratings):
    """As Spark would, by rating."""
    columns = zip(
        ("user", "item", "rating", "time"), zip(*as_tuples(ratings), strict=True), strict=True
    )
    table = pa.table({name: list(values) for name, values in columns})
    for value in np.unique(ratings.values).tolist():
        path, sink = folder / f"rating={value}" / "part-0.parquet", pa.BufferOutputStream()
        own = table.filter(ratings.values == value).drop_columns("rating")
        pyarrow.parquet.write_table(own, sink, row_group_size=1000)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(sink.getvalue().to_pybytes())
    (folder / "_SUCCESS").write_bytes(b"")
    return folder


def python_of(page):
    """The one example on a page of the manual."""
    text = (Path(__file__).parent.parent / "docs" / page).read_text()
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    return code


def program(name):
    found = shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert found, f"{name} is not installed: make test does that"
    return found


def random_events(random, count, first_time=LATER):
    """Known and new ids, repeated pairs and deletes, with distinct times in random order."""
    users, items = random.integers(380, 430, count), random.integers(250, 330, count)
    values = [None if n == 0 else n / 2 for n in random.integers(0, 11, count).tolist()]
    times = (first_time + random.permutation(count)).tolist()
    return [
        (f"u{u}", f"i{i}", *rest) for u, i, *rest in zip(users, items, values, times, strict=True)
    ]


def later_ratings():
    """5,000 more like those of the `ratings` fixture."""
    return _synthetic()[15_000:]


def first_ratings():
    return _synthetic()[:15_000]


def _synthetic():
    return synthetic_ratings(users=400, items=300, count=20_000)


def predict_all(model, users, items):
    return model.predict(*zip(*itertools.product(users, items), strict=True)).reshape(
        len(users), -1
    )


def rmse(predicted, ratings):
    return float(np.sqrt(np.mean((predicted - ratings.values) ** 2)))


def run_foldin(*arguments, **options):
    return subprocess.run(
        [*FOLDIN, *map(str, arguments)], capture_output=True, text=True, **options
    )


def assert_one_line_error(result, *words):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    last = result.stderr.splitlines()[-1]
    assert last.startswith("foldin: ")
    assert all(word in last for word in words), last


class FakeRecord:
    def __init__(self, value, partition=0, offset=0, time=LATER * 1000, key=None):
        self.fields = value, key, partition, offset, (1, time), "ratings", None

    value, key, partition, offset, timestamp, topic, headers = (
        lambda self, at=at: self.fields[at] for at in range(7)
    )


def decoded(records, now=0, **fields):
    return Decoder(Settings(events=EventFields(**fields))).decode(records, (1, 5), now)
