"""foldin stream, with the CPU seconds of its steps logged at each SIGUSR1."""

import json
import signal
import time
from collections import Counter

from foldin.fold.solving import Solving
from foldin.fold.state import State
from foldin_cli.main import main
from foldin_stream import intake
from foldin_stream.publisher import Publisher
from foldin_stream.shards import Shards

STEPS = {
    "Intake: taking records from librdkafka": [(intake, "receive")],
    "Intake: decoding and checking": [(intake.Decoder, "decode")],
    "Intake: packing and sending the log": [
        (intake.Forwarder, "start"),
        (intake.Forwarder, "finish"),
    ],
    "Fold: ids, grouping, layers and drift": [(Shards, "advance"), (State, "locate")],
    "Fold: solving, on its threads": [
        (Solving, name) for name in ("from_history", "_start_sums", "_update_sums")
    ],
    "Fold: encoding and sending vectors": [(Publisher, "publish")],
}
spent = Counter[str]()


def timed(step: str, function: object) -> object:
    def run(*arguments: object) -> object:
        started = time.thread_time()
        result = function(*arguments)
        spent[step] += time.thread_time() - started
        return result

    return run


if __name__ == "__main__":
    for step, functions in STEPS.items():
        for owner, name in functions:
            setattr(owner, name, timed(step, getattr(owner, name)))
    signal.signal(signal.SIGUSR1, lambda *_: print(json.dumps({"spent": spent}), flush=True))
    main()
