"""read_ratings on 10M rows, against pyarrow's bare read of the same rows as CSV with text ids."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv

from benchmarks.common import seconds, spread, trained_and_later
from benchmarks.results import publish
from foldin import read_ratings

ROUNDS = 5
NAMES = ["user", "item", "rating", "timestamp"]


def write_files(folder: Path) -> tuple[Path, Path]:
    ratings, _ = trained_and_later(0)
    ids = [pa.array(own.names).take(own.codes) for own in (ratings.users, ratings.items)]
    table, sink = (
        pa.table([*ids, ratings.values, ratings.times // 1000], NAMES),
        pa.BufferOutputStream(),
    )
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(table, sink, options)
    rows, commas, colons = (
        sink.getvalue().to_pybytes(),
        folder / "ratings.csv",
        folder / "ratings.dat",
    )
    commas.write_bytes(",".join(NAMES).encode() + b"\n" + rows)
    colons.write_bytes(rows.replace(b",", b"::"))
    return commas, colons


def main() -> None:
    text_ids = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(NAMES[:2], pa.string()))
    with TemporaryDirectory() as folder:
        commas, colons = write_files(Path(folder))
        readers = {
            "pyarrow, CSV": partial(pyarrow.csv.read_csv, commas, convert_options=text_ids),
            "read_ratings, CSV": partial(read_ratings, commas),
            "read_ratings, ::": partial(read_ratings, colons),
        }
        _warm_up, *rounds = ([*map(seconds, readers.values())] for _ in range(ROUNDS + 1))
    rows = []
    for at, name in enumerate(readers):
        taken, ratios = [own[at] for own in rounds], [own[at] / own[0] for own in rounds]
        rows.append([name, spread(taken, ".2f"), spread(ratios, ".2f") if at else ""])
    publish("reading", ["", "Seconds", "Ratio (goal: at most 2)"], rows)


if __name__ == "__main__":
    main()
