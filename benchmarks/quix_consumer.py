"""Quix Streams with River's BiasedMF at rank 32, publishing both vectors after each event.

Quix Streams needs an older confluent-kafka, so this runs in an environment of its own.
Arguments: bootstrap, prefix.
"""

import sys

import orjson
from quixstreams import Application
from river import reco


def main(bootstrap: str, prefix: str) -> None:
    app = Application(
        bootstrap,
        consumer_group=f"{prefix}peer",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.5,
        auto_create_topics=False,
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100},
        producer_extra_config={"linger.ms": 20},
        loglevel="WARNING",
    )
    model = reco.BiasedMF(32, seed=0)
    sides = ("user", model.u_latents, model.u_biases), ("item", model.i_latents, model.i_biases)

    def learn(event: dict) -> list[dict]:
        model.learn_one(event["user"], event["item"], event["rating"])
        return [
            {
                "kind": kind,
                "id": (name := event[kind]),
                "vector": latents[name],
                "bias": biases[name],
            }
            for kind, latents, biases in sides
        ]

    def publish(event: dict) -> None:
        for update in learn(event):
            value = orjson.dumps(update, option=orjson.OPT_SERIALIZE_NUMPY)
            app._producer.produce(f"{prefix}factors", value, f"{update['kind']}:{update['id']}")

    app.dataframe(app.topic(f"{prefix}ratings")).update(publish)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
