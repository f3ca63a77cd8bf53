"""Statistics, the verdict and Prometheus, with no foldin serve running."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import requests
import yaml

from benchmarks.drift import flooded
from foldin.drift.sums import counts
from foldin.wire.stats import Scored, decode_stats
from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process
from tests.helpers import FOLDIN, as_tuples, later_ratings, program
from tests.integration.deployment import Reader, eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def has_verdict(workers, level):
    def check():
        assert sum(worker.metric("foldin_verdict", level=level) for worker in workers) == 1

    eventually(check)


def test_each_rating_counts_once_over_workers_repeats_and_a_kill(trained):
    stats = Reader(trained.client, f"{trained.prefix}foldin.stats", trained.cleanup)

    def have_scored(count):
        news = (
            decode_stats(record.value()) for record in stats.read() if record.value() != b"not ours"
        )
        assert sum(counts(own.rows()[1]).sum() for own in news if isinstance(own, Scored)) == count

    trained.configure("kafka.session.timeout.ms = 6000\nkafka.transaction.timeout.ms = 6000")
    workers, events = [trained.start() for _ in range(2)], as_tuples(later_ratings())
    trained.send(events[:1500])
    eventually(lambda: have_scored(1500))
    has_verdict(workers, "healthy")
    workers.sort(key=lambda worker: worker.metric("foldin_verdict"))
    for topic in "stats", "reports":
        trained.producer.produce(f"{trained.prefix}foldin.{topic}", b"not ours")
    trained.send(events[:2000])
    workers.pop().process.kill()  # the one that reports
    trained.send(events[2000:3000])
    eventually(lambda: have_scored(3000))

    def says_so():
        assert "healthy. Nothing in the last 3,000 ratings" in trained.run("status")

    eventually(says_so)
    have_scored(3000)


def test_drift_makes_the_watcher_retrain(trained):
    trained.configure("cool_down_minutes = 0\nretrain_after = 9")
    worker = trained.start()
    watch = [*map(str, [*FOLDIN, "retrain", "--watch", *trained.options])]
    trained.cleanup.enter_context(child_process(watch, trained.folder / "watch.log"))
    trained.send(as_tuples(flooded(later_ratings(), np.random.default_rng(0))))

    def swapped():
        assert (worker.metric("foldin_model"), worker.metric("foldin_retrainer_up")) == (2, 1)

    eventually(swapped)
    assert "of items that the model was not trained on" in trained.store.current().review.trigger
    has_verdict([worker], "too_little_data")
    assert trained.store.newest() == 2


def test_every_panel_of_the_grafana_dashboard_has_data(trained, tmp_path):
    worker, port = trained.start(), free_port()
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = dict.fromkeys(config["global"], "1s")
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{worker.port}"]}]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    trained.cleanup.enter_context(child_process(command, tmp_path / "prometheus.out", tmp_path))

    def ask(path, **parameters):
        try:
            return requests.get(
                f"http://127.0.0.1:{port}/api/v1/{path}", parameters, timeout=9
            ).json()["data"]
        except requests.RequestException as error:
            raise AssertionError(error) from error

    panels = json.loads((DEPLOY / "grafana/foldin.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    queries = [query.replace("$job", "foldin").replace("$segment", "known") for query in queries]
    events = as_tuples(later_ratings())
    trained.send(events[:2000])
    rest = iter(events[2000:])

    def has_data(query):
        return any(
            math.isfinite(float(found["value"][1])) for found in ask("query", query=query)["result"]
        )

    def all_have_data():
        trained.send([next(rest)])
        assert [query for query in queries if not has_data(query)] == []

    eventually(all_have_data)
    assert len(queries) > 20
    (group,) = ask("rules")["groups"]
    assert {(rule["health"], rule.get("state", "inactive")) for rule in group["rules"]} == {
        ("ok", "inactive")
    }
    metrics = worker.probe("/metrics")[1]
    lint = subprocess.run(
        [program("promtool"), "check", "metrics"], input=metrics, capture_output=True, text=True
    )
    assert lint.returncode == 0, lint.stdout + lint.stderr
