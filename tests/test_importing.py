import pytest

from foldin import FoldinError
from foldin.parts import LocalEngine
from foldin.settings import Settings
from foldin_batch import jobs
from foldin_batch.candidate import Request


@pytest.fixture(params=[1, 3])
def train(request, tmp_path, monkeypatch):
    """Trains on these texts, in one part or several, and gives what was understood."""
    monkeypatch.setattr(jobs, "LOCAL", LocalEngine(request.param))

    def run(*texts, **model):
        files, said = [tmp_path / f"{at}.csv" for at in range(len(texts))], []
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        settings = Settings(str(tmp_path / "store"), model={"rank": 2, "sweeps": 1} | model)
        jobs.train(settings, files, id, Request(force=True), on_read=said.append)
        return str(*said)

    return run


ROWS = "".join(f"u{n % 10},i{n // 10},{n % 5 + 1},1500000000\n" for n in range(100))


def test_the_summary_counts_the_files_and_not_the_store(train):
    assert train(ROWS, "u1::i1::2::1\nnew::i1::2::1\n") == (
        "Read 102 rows (user=1, item=2, rating=3, time=4): "
        "11 users, 10 items, ratings from 1 to 5, 1 duplicate replaced"
    )
    assert train("u1,i1,2\nu2,i1,3\n", '{"user": "u2", "item": "i1", "op": "delete"}') == (
        "Read 3 rows (user=1, item=2, rating=3, no time; "
        "user=user, item=item, rating=rating, op=op, no time): "
        "2 users, 1 item, ratings from 2 to 3, 1 delete, 1 duplicate replaced"
    )


def test_a_rating_off_the_scale_is_refused_with_file_and_line(train):
    with pytest.raises(FoldinError, match=r"1\.csv: line 2: the rating 99 is outside"):
        train(ROWS, "a,b,1\na,c,99\n")
    with pytest.raises(FoldinError, match=r"0\.csv: line 5: the rating 5 is outside 1 to 4"):
        train(ROWS, scale=(1, 4))
    train(ROWS)
    with pytest.raises(FoldinError, match=r"0\.csv: line 2: the rating 8 is outside -1 to 7"):
        train("a,b,1\na,c,8\n")
