"""Other libraries, each with the settings that do best on the very ratings it is scored on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cmfrec
import implicit
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession
from river import optim, reco
from threadpoolctl import threadpool_limits

from foldin.ratings import Ratings
from foldin.sharding import numbered
from foldin_evaluate.experiments.ranking import TOP, Recommender
from foldin_evaluate.study import rmse

RANK = 32
Tuned = tuple[float, str]  # the best RMSE, and the settings that gave it


def _codes(known: Ratings, held: Ratings) -> tuple[np.ndarray, np.ndarray]:
    both = Ratings.joined([known, held])
    pairs = np.stack([numbered(both.users)[1], numbered(both.items)[1]])
    return pairs[:, : len(known)], pairs[:, len(known) :]


def _scored(predicted: np.ndarray, known: Ratings, held: Ratings) -> float:
    filled = np.nan_to_num(predicted, nan=known.values.mean())
    return rmse(filled.clip(known.values.min(), known.values.max()), held)


def _best(results: dict[str, float]) -> Tuned:
    return min((error, settings) for settings, error in results.items())


def tuned_cmfrec(known: Ratings, held: Ratings) -> Tuned:
    """λ fixed and λ times the count, on grids that follow the ratings' spread."""
    known_pairs, held_pairs = _codes(known, held)
    shape = tuple(np.hstack([known_pairs, held_pairs]).max(axis=1) + 1)
    matrix, spread, results = (
        scipy.sparse.coo_matrix((known.values, known_pairs), shape),
        known.values.std(),
        {},
    )
    grids = {False: (2, 4, 7, 10, 14, 20, 30, 45, 70), True: (0.03, 0.06, 0.1, 0.15, 0.25, 0.4)}
    with threadpool_limits(1, user_api="blas"):
        for scaled, grid in grids.items():
            for strength in (float(step * spread) for step in grid):
                model = cmfrec.CMF(
                    RANK,
                    strength,
                    scale_lam=scaled,
                    precompute_for_predictions=False,
                    verbose=False,
                )
                predicted = model.fit(matrix).predict(*held_pairs)
                results[f"λ = {strength:.3g}{' x count' * scaled}"] = _scored(
                    predicted, known, held
                )
    return _best(results)


@contextmanager
def spark_session() -> Iterator[SparkSession]:
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "6g")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.log.level", "ERROR")
    builder = builder.config("spark.ui.enabled", False).config(
        "spark.ui.showConsoleProgress", False
    )
    with builder.config("spark.sql.shuffle.partitions", 2).getOrCreate() as session:
        yield session


def tuned_mllib(spark: SparkSession, known: Ratings, held: Ratings) -> Tuned:
    """MLlib has no biases, so it is tried on the ratings as they are and less their mean."""
    (users, items), held_pairs = _codes(known, held)
    results = {}
    with TemporaryDirectory() as folder:
        file = str(Path(folder, "ratings.parquet"))
        pyarrow.parquet.write_table(
            pa.table({"user": users, "item": items, "r": known.values}), file
        )
        frame = spark.read.parquet(file)
        for mean in (0.0, float(known.values.mean())):
            centred = frame.withColumn("rating", frame.r - mean)
            for strength in (
                float(step * known.values.std()) for step in (0.03, 0.06, 0.11, 0.2, 0.35)
            ):
                model = ALS(
                    rank=RANK, regParam=strength, numUserBlocks=2, numItemBlocks=2, seed=0
                ).fit(centred)
                left, right = map(_factors, (model.userFactors, model.itemFactors), held_pairs)
                predicted = mean + np.einsum("ij,ij->i", left, right)
                results[f"λ = {strength:.3g}{', centred' * bool(mean)}"] = _scored(
                    predicted, known, held
                )
    return _best(results)


def _factors(frame: object, codes: np.ndarray) -> np.ndarray:
    rows = frame.collect()
    table = np.full((max(codes.max(), *(row.id for row in rows)) + 1, RANK), np.nan, np.float32)
    table[[row.id for row in rows]] = [row.features for row in rows]
    return table[codes]


def tuned_river(ordered: Ratings, start: int, batch: int) -> Tuned:
    """Learns the ratings before `start`, then predicts each batch before learning it."""
    events = list(zip(ordered.users, ordered.items, ordered.values.tolist(), strict=True))
    results = {}
    for bias_rate, latent_rate in (0.01, 0.01), (0.025, 0.01), (0.025, 0.05), (0.05, 0.01):
        model = reco.BiasedMF(10, optim.SGD(bias_rate), optim.SGD(latent_rate), seed=0)
        for event in events[:start]:
            model.learn_one(*event)
        predicted = []
        for at in range(start, len(events), batch):
            predicted += [
                model.predict_one(user, item) for user, item, _ in events[at : at + batch]
            ]
            for event in events[at : at + batch]:
                model.learn_one(*event)
        error = _scored(np.array(predicted), ordered[:start], ordered[start:])
        results[f"rates {bias_rate:g} and {latent_rate:g}"] = error
    return _best(results)


def implicit_als(known: Ratings) -> Recommender:
    """With its defaults, on who rated what."""
    (user_ids, users), (item_ids, items) = numbered(known.users), numbered(known.items)
    matrix = scipy.sparse.csr_matrix((np.ones(len(known), np.float32), (users, items)))
    with threadpool_limits(1, user_api="blas"):
        model = implicit.als.AlternatingLeastSquares(RANK, random_state=0, use_gpu=False)
        model.fit(matrix, show_progress=False)
    rows = {user: row for row, user in enumerate(user_ids)}
    return lambda user: [
        item_ids[at] for at in model.recommend(rows[user], matrix[rows[user]], TOP)[0]
    ]
