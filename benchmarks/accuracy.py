"""Accuracy on real ratings: foldin with its defaults beside tuned peers, on the same splits."""

import argparse
from pathlib import Path

import numpy as np

import foldin
from benchmarks import peers
from benchmarks.awkward import AWKWARD, biases_alone
from foldin.ids import KINDS
from foldin.recipe import Recipe
from foldin.times import NO_TIME
from foldin_evaluate.experiments.arrivals import mean_errors
from foldin_evaluate.experiments.ranking import Judge
from foldin_evaluate.experiments.replay import replay
from foldin_evaluate.study import Study, error, rmse

BATCH = 10


def beside(ours: float, name: str, theirs: float, settings: str = "") -> str:
    return f"{name} {theirs:.4f} ({ours / theirs - 1:+.2%}{'; ' * bool(settings)}{settings})"


def hold_out(study: Study) -> None:
    known, held = study.split(0.9)
    ours = error(foldin.train(known), held)
    print(
        f"  hold-out: foldin {ours:.4f},", beside(ours, "cmfrec", *peers.tuned_cmfrec(known, held))
    )
    with peers.spark_session() as spark:
        print("           ", beside(ours, "MLlib", *peers.tuned_mllib(spark, known, held)))


def arrivals(study: Study) -> None:
    for kind in KINDS:
        errors = mean_errors(study, kind, {})
        ours, scratch = errors["fold_in"], errors["Learning from scratch"]
        print(f"  new {kind}s: fold_in {ours:.4f},", beside(ours, "from scratch", scratch))


def time_order(study: Study) -> None:
    if (study.ratings.times == NO_TIME).all():
        return
    everything = study.in_time_order()
    for fifths in (2, 3, 4):
        start, ordered = (
            len(everything) * fifths // 5,
            everything[: len(everything) * (fifths + 1) // 5],
        )
        ours, steady = (
            rmse(
                replay(study.train(ordered[:start], recency=on), ordered[start:], BATCH),
                ordered[start:],
            )
            for on in (True, False)
        )
        rivals = [beside(ours, "without recency", steady)]
        if fifths == 4:
            rivals.append(beside(ours, "River", *peers.tuned_river(ordered, start, BATCH)))
        print(f"  fifth {fifths + 1} in time order: foldin {ours:.4f},", ", ".join(rivals))


def lists(study: Study) -> None:
    judge = Judge.of(study)
    recommenders = {
        "foldin": judge.lists_of(foldin.train(judge.known)),
        "most rated": judge.most_rated(),
        "implicit": peers.implicit_als(judge.known),
    }
    for name, recommend in recommenders.items():
        print(
            "  {}: NDCG@10 {:.3f}, recall@10 {:.3f}, coverage {:.3f}".format(
                name, *judge.quality(recommend)
            )
        )


def awkward(study: Study) -> None:
    parts = study.split(0.9)
    for name, make in AWKWARD.items():
        draws = 200 if name in ("20 ratings", "one item") else 1
        splits = (make(*parts, study.random(draw)) for draw in range(draws))
        errors = [
            (error(foldin.train(known), held), rmse(biases_alone(known, held), held))
            for known, held in splits
        ]
        print("  {}: foldin {:.4f}, biases alone {:.4f}".format(name, *np.mean(errors, axis=0)))


def main() -> None:
    parts = {part.__name__: part for part in (hold_out, arrivals, time_order, lists, awkward)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    for file in arguments.files:
        study = Study.of(foldin.read_ratings(file), Recipe())
        print(file, study.ratings)
        for name in arguments.only or parts:
            parts[name](study)


if __name__ == "__main__":
    main()
