import os
from pathlib import Path

import numpy as np
import pytest

import foldin
from foldin import FoldinError
from foldin.configuration import read_settings
from foldin.settings import Settings
from foldin_cli.broker.server import free_port
from tests.helpers import assert_one_line_error, run_foldin, write_csv


def test_train_needs_no_java_and_gives_the_librarys_model(ratings, model, tmp_path):
    file = write_csv(tmp_path / "ratings.csv", ratings)
    env = os.environ | {"PATH": "", "JAVA_HOME": "", "FOLDIN_STORE": str(tmp_path / "models")}
    result = run_foldin("train", file, "--rank", 8, "--sweeps", 6, env=env)
    assert "Model 1" in result.stdout
    assert "sweep 6" in result.stderr
    pairs = ratings.users, ratings.items
    np.testing.assert_array_equal(
        foldin.load(tmp_path / "models").predict(*pairs), model.predict(*pairs)
    )


def test_train_reads_standard_input_and_says_what_it_understood(tmp_path):
    text = "who;item;mark\na;x;1\na;x;4,5\nb;x;2\nb;y;3\n"
    options = ["--columns", "user=who,rating=mark", "--sweeps", 1]
    result = run_foldin("train", "-", *options, input=text, cwd=tmp_path)
    assert (
        "Read 4 rows (user=who, item=item, rating=mark, no time): "
        "2 users, 2 items, ratings from 1 to 4.5, 1 duplicate replaced\n"
    ) in result.stderr
    assert "3 ratings from 2 to 4.5" in result.stdout


def test_user_errors_are_one_line(tmp_path):
    (tmp_path / "good.csv").write_text("1,2,3\n")
    nowhere = f"127.0.0.1:{free_port()}"
    for arguments, words in [
        (["train", "missing.csv"], ["missing.csv", "No such file"]),
        (["train", "good.csv", "--rank", 999], ["rank", "256"]),
        (["train", "good.csv", "--store", "good.csv"], ["store", "Not a directory"]),
        (["stream", "--log-format", "text", "--bootstrap", nowhere], [nowhere, "refused"]),
        (["demo", "good.csv"], ["at least 100 ratings"]),
    ]:
        assert_one_line_error(run_foldin(*arguments, cwd=tmp_path), *words)


def test_options_win_over_the_file(tmp_path):
    file = tmp_path / "foldin.toml"
    file.write_text('prefix = "a."\nshards = 4\n[model]\nrank = 5\nscale = [1, 5]\n')
    settings = read_settings(file, prefix="b.", store=None, rank=6, sweeps=0)
    assert (settings.names.log, settings.shards, settings.store) == ("b.foldin.log", 4, "store")
    assert (settings.model["rank"], settings.model["sweeps"], settings.scale) == (6, None, (1, 5))


def test_kafka_settings_with_or_without_quotes_or_from_the_environment(tmp_path, monkeypatch):
    file = tmp_path / "foldin.toml"
    file.write_text('[kafka]\n"linger.ms" = 1\nsasl.username = "ada"\nsasl.password = "old"')
    monkeypatch.setenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD", "new")
    assert read_settings(file).kafka == {
        "linger.ms": 1,
        "sasl.username": "ada",
        "sasl.password": "new",
    }


def test_the_example_file_holds_the_defaults():
    assert read_settings(Path(__file__).parent.parent / "deploy" / "foldin.toml") == Settings()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stroe = 1", "stroe"),
        ("[model]\nrnak = 1", "rnak"),
        ("prefix = 'a b'", "prefix"),
        ("=", "TOML"),
    ],
)
def test_bad_settings_files_are_refused(text, words, tmp_path):
    (tmp_path / "foldin.toml").write_text(text)
    with pytest.raises(FoldinError, match=words):
        read_settings(tmp_path / "foldin.toml")
