"""foldin serve, in Chromium and over plain HTTP."""

import os
import re

import numpy as np
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

import foldin
from benchmarks.drift import flooded
from foldin.settings import Settings
from foldin_batch import jobs
from tests.helpers import (
    LATER,
    as_tuples,
    assert_one_line_error,
    later_ratings,
    program,
    run_foldin,
)
from tests.integration.deployment import eventually

HTML = '<img src=x onerror="document.title=1">/?#'
TOKEN = "a token of some length"
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page, complaints = (
            playwright.chromium.launch(executable_path=program("chromium")).new_page(),
            [],
        )
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or complaints.append(sent.url))
        yield page
    assert complaints == []


def test_from_empty_to_healthy_to_drift_and_across_a_restart(empty, ratings, page, tmp_path):
    top = max(set(ratings.items), key=list(ratings.items).count)
    (titles := tmp_path / "items.tsv").write_text(f"{top}\t<b>Bold</b> & best")
    server = empty.serve("--items", titles)
    page.goto(server.url)
    expect(page.locator("#verdict")).to_contain_text("run foldin train FILE")

    known = foldin.Ratings(
        [HTML if user == "u1" else user for user in ratings.users], ratings.items, ratings.values
    )
    jobs.train(Settings(str(empty.store.root), shards=4, model={"rank": 8}), [known], id)
    empty.start()
    expect(page.locator("#level")).to_have_text("Too little data")
    later = later_ratings()
    empty.send(as_tuples(later[:2000]) + [(HTML, f"i{n}", 0.5, LATER) for n in range(100)])
    empty.send_bytes([b"{"])
    expect(page.locator("#level")).to_contain_text("Healthy")
    expect(page.locator("#far-user td").first).to_have_text(HTML)
    expect(page.locator("#dead")).to_contain_text("not_json1")
    expect(page.locator("#to-rate span").first).to_have_text("<b>Bold</b> & best")
    assert page.locator("main img, main b").count() == 0

    expect(page.locator("#progress")).to_have_text("For the average user.")
    before, user = page.locator("#recommended").inner_text(), page.locator("#visitor").inner_text()
    page.locator("#to-rate li").first.get_by_role("button").last.click()
    expect(page.locator("#progress")).to_contain_text("From your 1 rating. It came back in")
    assert page.locator("#recommended").inner_text() != before

    def published(count):
        assert empty.table().get(f"user:{user}", {"ratings": 0})["ratings"] == count

    eventually(lambda: published(1))
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("#progress")).to_contain_text("For the average user. It came back")
    eventually(lambda: published(0))

    empty.send(
        as_tuples(
            flooded(flooded(later[2000:], np.random.default_rng(0)), np.random.default_rng(1))
        )
    )
    expect(page.locator("#verdict")).to_contain_text(
        re.compile("Drift.*items.*retrain --watch", re.DOTALL)
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")

    first_point = "() => Object.values(Chart.instances)[0].data.datasets[0].data[0].x"
    since = page.evaluate(first_point)
    server.stop()
    expect(page.locator("#reason")).to_have_text("foldin serve does not answer.")
    empty.serve(port=server.port)
    page.reload()
    expect(page.locator("#level")).to_contain_text("Drift")
    assert page.evaluate(first_point) == since


def test_who_may_read_and_write(trained, model):
    assert_one_line_error(
        run_foldin("serve", "--host", "0.0.0.0", "--log-format", "text", *trained.options),
        "FOLDIN_SERVE_TOKEN",
    )
    trained.start()
    free, locked = (
        own.ready()
        for own in [trained.serve(), trained.serve(env=os.environ | {"FOLDIN_SERVE_TOKEN": TOKEN})]
    )

    def status(url, method="GET", **options):
        return requests.request(method, url, timeout=30, **options).status_code

    assert [status(f"{locked}{path}") for path in ("/", "/dashboard", "/static/main.js")] == [
        401
    ] * 3
    assert status(locked, auth=("anyone", TOKEN + "x")) == 401
    assert (
        status(locked, auth=("anyone", TOKEN))
        == status(locked, headers={"Authorization": f"Bearer {TOKEN}"})
        == 200
    )
    assert status(free, headers={"Host": "elsewhere.example"}) == 403

    event, url = {"user": HTML, "item": "i1", "rating": 5}, f"{free}/ratings"
    assert status(url, "POST", data="[]", headers={"Content-Type": "text/plain"}) == 415
    assert status(url, "POST", json=[event] * 20_000) == 413
    for bad in (
        {"rating": 99},
        {"rating": None},
        {"rating": "5"},
        {"user": ""},
        {"user": "\ud800"},
        {"op": "x"},
    ):
        assert status(url, "POST", json=[event | bad]) == 422, bad
    assert status(url, "POST", json=[event]) == 202

    expected = model.fold_in(foldin.Ratings([HTML], ["i1"], [5])).recommend(HTML, 5)

    def recommended():
        found = requests.get(
            f"{free}/users/{requests.utils.quote(HTML, '')}/recommendations?n=5", timeout=9
        ).json()
        assert (found["model"], found["ratings"], found["fallback"]) == (1, 1, False)
        assert [item["item"] for item in found["items"]] == [item for item, _ in expected]

    eventually(recommended)
