"""Settings from a file, the environment and flags."""

import json
import re
from pathlib import Path

import pytest

from foldin import FoldinError
from foldin.configuration import read_settings
from foldin.event_fields import EventFields
from tests.helpers import run_foldin

DOCS = Path(__file__).parent.parent / "docs"


@pytest.fixture
def file(tmp_path):
    def written(text):
        (tmp_path / "foldin.toml").write_text(text)
        return tmp_path / "foldin.toml"

    return written


def test_flags_win_over_variables_and_those_over_the_file(file, monkeypatch):
    variables = {
        "PREFIX": "007",
        "SHARDS": "8",
        "STORE": "b",
        "SCALE": "[1, 5]",
        "RECENCY": "false",
    }
    variables |= {"EVENTS_USER": '["a", "b"]', "EVENTS_ITEM": "c", "TOPICS_RATINGS": "mine"}
    variables |= {"METRICS_PORT": "tcp://10.0.0.1:9400", "SERVE_SERVICE_HOST": "10.0.0.1"}
    for name, value in variables.items():
        monkeypatch.setenv(f"FOLDIN_{name}", value)
    found = read_settings(file("shards = 4\nkeep_snapshots = 9\nstore = 'a'"), store="c")
    assert (found.store, found.shards, found.keep_snapshots) == ("c", 8, 9)
    assert (found.names.ratings, found.names.factors) == ("mine", "007factors")
    assert (found.scale, found.model["recency"]) == ((1, 5), False)
    assert found.events == EventFields(user=("a", "b"), item="c")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stroe = 'a'", "unknown key stroe; did you mean store?"),
        ("rank = 8", "did you mean rank in [model]?"),
        ("[model]\nstore = 'a'", "did you mean store above the first table?"),
        ("[events]\nUsr = 'a'", "did you mean user in [events]?"),
        ("[topics]\nzzz = 'a'", "expected one of ratings, dead_letters"),
        ("[topics]\nratings = 'factors'", "factors is given two jobs"),
        ("model = 3", "must be a table"),
        ("factors_format = 'avro'", "needs a url"),
    ],
)
def test_mistakes_are_explained(file, text, words):
    with pytest.raises(FoldinError, match=re.escape(words)):
        read_settings(file(text))


def test_a_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("FOLDIN_BOOTSRAP", "a:1")
    with pytest.raises(FoldinError, match="did you mean FOLDIN_BOOTSTRAP"):
        read_settings(None)


def test_the_printed_settings_read_back_and_hide_secrets(file, monkeypatch):
    plain = file("shards = 3\n[model]\nsweeps = 0\nscale = [1, 5]\n[events]\nuser = ['a', 'b']")
    before = read_settings(plain, prefix="p.")
    after = read_settings(file(run_foldin("config", "--config", plain, "--prefix", "p.").stdout))
    assert (after.shown(), after.names) == (before.shown(), before.names)

    monkeypatch.setenv("FOLDIN_SERVE_TOKEN", "hush" * 4)
    monkeypatch.setenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD", "hush")
    monkeypatch.setenv("FOLDIN_REGISTRY_BASIC_AUTH_USER_INFO", "ada:hush")
    secret = file("registry.url = 'https://ada:h@ush@a'\nspark.hadoop.fs.s3a.secret.key = 'hush'")
    shown = run_foldin("config", "--config", secret, "--json").stdout
    assert ("ush" in shown, json.loads(shown)["registry"]["url"]) == (False, "https://[hidden]@a")


def test_the_manuals_settings_are_valid(file):
    pages = "".join(page.read_text() for page in DOCS.glob("*.md"))
    examples = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL)
    assert len({repr(read_settings(file(example))) for example in examples}) == len(examples) > 3


def test_version_and_completion():
    assert re.fullmatch(r"foldin \d+\.\d+\.\d+\n", run_foldin("--version").stdout)
    assert "--install-completion" in run_foldin("--help", env={"COLUMNS": "200"}).stdout
