import bz2
import csv
import gzip
import io
import json
import os

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from foldin import FoldinError, read_ratings
from foldin.files.reading import read_files
from foldin.files.summary import Summary
from tests.helpers import as_tuples

ROWS = [
    ("3", "0042", 4.5, 1_500_000_000),
    ("3", "42", -2.0, 1_500_000_060),
    ("Zoë", "42", 1.0, 1_500_000_120),
]
SAME = {
    "header": "userId,movieId,rating,timestamp\n"
    + "".join("{},{},{},{}\n".format(*r) for r in ROWS),
    "tabs": "".join("{}\t{}\t{}\t{}\n".format(*row) for row in ROWS),
    "colons": "\n".join("{}::{}::{}::{}".format(*row) for row in ROWS),
    "double tabs": "".join("{}\t\t{}\t\t{}\t\t{}\r\n".format(*row) for row in ROWS),
    "spaces": "".join("  {}   {} {}\t {} \n\n".format(*row) for row in ROWS),
    "spaces and header": "user item  rating time\n"
    + "".join('"{}" {}  {} {}\n'.format(*row) for row in ROWS),
    "title": "User movie ratings\nUser-ID,ISBN,Book-Rating,Note,unixReviewTime\n"
    + "".join('{}, "{}", {}, "so,\nso", {}\n, , , ,\n'.format(*row) for row in ROWS),
    "old mac": "".join("{}::{}::{}::{}.0\r".format(*row) for row in ROWS),
    "json lines": '\ufeff{"reviewerID": 3, "asin": "0042", "overall": 4.5, "time": 1500000000}\n\n'
    '{"time": "2017-07-14T02:41:00Z", "overall": "-2", "asin": 42.0, "reviewerID": "3"}\r\n'
    '{"reviewerID": "Zo\\u00eb", "asin": 42, "overall": 1, "time": 1.50000012e12, "x": [{}]}',
    "typed": " \n" + "".join("{}, {}, {}, {},\n \t\n".format(*row) for row in ROWS),
    "spreadsheet": "\ufeffMy ratings\r\n\r\nDate;Rating;Note;Item ID;User ID\r\n"
    '2017-07-14 02:40:00;4,5;"a; b";0042;3\r\n;;;;\r\n'
    "2017-07-14 02:41:00;-2;;42;3\r\n\r\n2017-07-14T02:42:00Z; 1 ;; 42 ;Zoë\r\n\r\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="ratings"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("layout", SAME)
def test_layouts_give_the_same_ratings(layout, tmp_path):
    plain, packed = tmp_path / "ratings.dat", tmp_path / "ratings.csv.gz"
    plain.write_bytes(SAME[layout].encode())
    packed.write_bytes(gzip.compress(SAME[layout].encode()))
    (tmp_path / "bz").write_bytes(bz2.compress(SAME[layout].encode()))
    assert as_tuples(read_ratings(tmp_path / "bz")) == ROWS
    assert as_tuples(read_ratings(plain)) == as_tuples(read_ratings(packed)) == ROWS


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_netflix_blocks(end, tmp_path):
    lines = ["12:", "7,3,1970-01-02", "08,5,1970-01-03", "", "13:", "14:", "7,1,1970-01-04", "15:"]
    (tmp_path / "prize.txt").write_bytes(end.join(lines).encode())
    expected = [("7", "12", 3, 86_400), ("08", "12", 5, 172_800), ("7", "14", 1, 259_200)]
    assert as_tuples(read_ratings(tmp_path / "prize.txt")) == expected


def test_ids_saved_as_floats_are_their_integers(tmp_path):
    (tmp_path / "floats.csv").write_text("1.0,1.0,3\n20.0,1.10,4\n")
    ratings = read_ratings(tmp_path / "floats.csv")
    assert (ratings.users, ratings.items) == (["1", "20"], ["1.0", "1.10"])


def test_times_are_optional(tmp_path):
    (tmp_path / "jokes.csv").write_text("user,joke,rating\n1,5,-9.25\n")
    assert read_ratings(tmp_path / "jokes.csv").values.tolist() == [-9.25]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"user,item,rating\n", "no ratings"),
        (b"user,item\n1,2\n", "line 1: there is no rating column"),
        (b"user,item,score,stars\n1,2,3,4\n", "'score' and 'stars'"),
        (b"a,b,c\n1,2,3\n", "line 1: expected a header"),
        (b"1,2,3\n\n1,3,fine\n", "line 3: the rating 'fine'"),
        (b"1,2,3\n1,9.78E+12,4\n", "line 2: the id 9.78E.12 is in exponent form"),
        (b"1:\n5,3,2005-01-01\n2:\n6,x,2005-01-01\n", "line 4: the rating 'x'"),
        (b"1,2,3\n1,3,nan\n", "line 2: the rating 'nan'"),
        (b"1,2,3\n1,3,\n", "line 2: the rating is missing"),
        (b"1,2,3\n,3,4\n", "line 2: the user is missing"),
        (b"user,item,rating\n1,2,3\n1,3\n", "line 3: expected 3 columns, found 2"),
        (
            b"1,2,3,100\n1,3,4,01/02/2024\n",
            "line 2: the date '01/02/2024' may have its day or its month first",
        ),
        (b"1,2,3,100\n1,3,4,9000000000\n", "line 2: the time 2255"),
        (b"1,2,3,13/02/2024\n1,3,4,02/13/2024\n", "line 2: '02/13/2024' is not a time"),
        (b"1,2,3,1/13/24\n", "line 1: '1/13/24' is not a time"),
        (b"1,2,3,2024-01-01\n1,3,4,45322\n", "line 2: .* spreadsheet's number for a day"),
        (b"1;2;3\n1;3;1,250\n", "line 2: the rating '1,250' may have decimals or thousands"),
        (b"1;2;3,5\n1;3;1.250\n", "line 2: the rating '1.250' may have decimals or thousands"),
        (b"1,1,3\n1,2,4\n\n1,3,99\n1,4,1\n1,5,5\n", "line 4: the rating 99 is outside"),
        (b'user,item,rating,x\n1,2,3,"a\nb"\n1,3,bad,\n', "line 4: the rating 'bad'"),
        (b'user,item,rating,x\n1,2,3,"a\nb"\n1,3\n', "line 4: expected 4 columns"),
        (b'user,item,rating,x\n1,2,3,"a\n1,3,4,b\n', "line 2: a quote is not closed"),
        (b'user,item,rating,x\n1,2,3,"a\n1,3,4,"b"\n', "line 2: a quote is not closed"),
        (b"1::2::3\n1::\xeb:3\n", "line 2: expected 3 columns, found 2 in '1::"),
        (b"1,2,3,4,5\n", "line 1: .* --columns"),
        (b'{"user":1,"item":2,"rating":3}\n\n{"user":1,"item":2}', "line 3: the rating is missing"),
        (b'{"user":1,"item":2,"rating":true}', "line 1: the rating 'True'"),
        (b'{"user":[1],"item":2,"rating":3}', "line 1: an id must be text or an integer"),
        (b'{"user":1,"item":2,"rating":3,"op":"add"}', "line 1: the op 'add' is not 'delete'"),
        (b'{"user":1,"item":2,"rating":3}\n{"user":', "line 2: expected one JSON object"),
        (b'[\n{"user":1,"item":2,"rating":3}\n]', "line 1: expected one JSON object"),
        (b'// ratings\n{"user":1,"item":2,"rating":3}', "line 1: expected one JSON object"),
        (b'{"user":"\xeb","item":2,"rating":3}', "line 1: .*(?i:UTF-8)"),
        (b"1,2,3\nZo\xeb,3,4\n", "line 2: .* not UTF-8"),
        ("1,2,3\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_with_line_and_cause(content, words, tmp_path):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(FoldinError, match=f"bad.csv: .*{words}"):
        read_ratings(tmp_path / "bad.csv")


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"1,2,3\n" * 1000)[:-12])
    for name in ("missing.csv", "cut.csv.gz"):
        with pytest.raises(FoldinError, match=name):
            read_ratings(tmp_path / name)


def test_json_lines_have_long_ids_deletes_and_keys_that_come_late(saved):
    rows = [
        {"user": 2**53 + 1, "item": " x", "op": "delete"},
        {"user": 2**70, "item": 7, "rating": 2, "timestamp": 1_500_000_000},
    ]
    ratings = read_ratings(saved("\n".join(map(json.dumps, rows))))
    assert (ratings.users, ratings.items) == ([str(2**53 + 1), str(2**70)], [" x", "7"])
    assert (ratings.deleted.tolist(), ratings.times[1]) == ([True, False], 1_500_000_000_000)
    assert read_ratings(saved(json.dumps(rows[0]))).deleted.tolist() == [True]


def test_jesters_matrix(saved):
    first, second = ["2", "-7.5", "99", "0", *["99"] * 97], ["1", *["99.00"] * 99, "9.25"]
    file = saved("\n".join(map(",".join, [first, second])))
    found = [row[:3] for row in as_tuples(read_ratings(file))]
    assert found == [("1", "1", -7.5), ("1", "3", 0), ("2", "100", 9.25)]
    with pytest.raises(FoldinError, match="numbers its users from 1"):
        read_ratings(file, file)
    with pytest.raises(FoldinError, match="line 2: the first cell does not count"):
        read_ratings(saved("\n".join(map(",".join, [first, ["5", *second[1:]]]))))


@pytest.mark.parametrize(
    ("dates", "hours"),
    [
        (["01/02/2024", "13/02/2024"], 0),
        (["2/1/2024 1:00 PM", "2/13/2024 1:00 PM"], 13),
        (["2/1/2024 12:00:00 am", "2/13/2024 12:00:00 am"], 0),
        (["01.02.2024 05:00", "13.02.2024 05:00"], 5),
        (["2024/02/01 03:00:00 +0100", "2024/2/13 2:00 UTC"], 2),
        (["1 Feb 2024", "February 13, 2024"], 0),
        (["20240201", "20240213"], 0),
        (["2024-02-01T01:00:00.000Z", "2024-02-13T06:30:00+05:30"], 1),
        (["2024-02-01", "1707782400000"], 0),
    ],
)
def test_dates_that_mean_only_one_thing(dates, hours, saved):
    ratings = read_ratings(saved("".join(f"1;2;3;{date}\n" for date in dates)))
    assert (ratings.times // 1000 - hours * 3600).tolist() == [1_706_745_600, 1_707_782_400]


def test_other_cells_settle_what_a_comma_means(saved):
    assert read_ratings(saved("1;1;1,250\n1;2;0,125\n")).values.tolist() == [1.25, 0.125]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("Title\nWho,user,thing,mark\na,x,b,4\n", "user=who, item=thing, rating=mark"),
        ("user,item,rating,rating,date\na,b,1,4,soon\n", {"rating": 4, "timestamp": None}),
        ("item,user,rating\na,b,4\n", "user=1,item=2,rating=3"),
        ("4,x,b,y,a\n", "user=5,item=3,rating=1"),
        ("username,user_id,movie,movieId,rating\nAda,a,Up,b,4\n", None),
        ("b,a,4\n", "user=2,item=1"),
        ("a,b,4,nice\n", "time="),
        ('{"who": "a", "item": "b", "rating": 4, "op": "c"}', "user=who,op="),
    ],
)
def test_the_right_columns_are_taken(text, columns, saved):
    assert [row[:3] for row in as_tuples(read_ratings(saved(text), columns=columns))] == [
        ("a", "b", 4)
    ]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("who,what,mark", "such as user="),
        (["who", "what"], "such as user="),
        ("usr=user", "not 'usr'"),
        ("time=when", "line 1: there is no column 'when'"),
        ("rating=9", "there is no column '9'"),
        ("user=item,item=item", "two roles"),
    ],
)
def test_columns_that_cannot_be_meant(columns, words, saved):
    with pytest.raises(FoldinError, match=words):
        read_ratings(saved("user,item,rating\na,b,4\n"), columns=columns)


def test_several_files_standard_input_and_a_pipe_are_read_in_order(saved, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"b,x,2\n"))))
    reader, writer = os.pipe()
    os.write(writer, b"c x 3\n")
    os.close(writer)
    ratings = read_ratings([saved("a::x::1\n"), "-"], f"/dev/fd/{reader}")
    os.close(reader)
    assert (ratings.users, ratings.values.tolist()) == (["a", "b", "c"], [1, 2, 3])


def test_a_rating_is_wild_beside_those_of_other_files_unless_the_scale_allows_it(saved):
    files = saved("".join(f"{n},1,{n % 5}\n" for n in range(99))), saved("\n1,2,80\n", "other")
    with pytest.raises(FoldinError, match="other: line 2: the rating 80 is outside"):
        read_ratings(files)
    assert read_ratings(files, scale=(0, 100)).values[-1] == 80
    with pytest.raises(FoldinError, match="ratings: line 1: the rating 0 is outside 1 to 100"):
        read_ratings(files, scale=(1, 100))


def test_the_summary_says_what_was_understood(saved):
    file = saved("userId,sku,stars,op\na,x,1,\na,x,4.5,\na,y,,delete\nb,y,2,\nc,y,2,\n")
    assert str(Summary.of(read_files([file], None, None))) == (
        "Read 5 rows (user=userId, item=sku, rating=stars, op=op, no time): "
        "3 users, 2 items, ratings from 1 to 4.5, 1 delete, 1 duplicate replaced"
    )


IDS = st.text('07aÉ字 ,;|:"\t', min_size=1, max_size=5).filter(lambda text: text == text.strip())
TIMES = st.integers(10**9, 15 * 10**8)


@seed(8)
@settings(max_examples=150, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(IDS, IDS, st.integers(-20, 20).map(lambda n: n / 4), TIMES),
        min_size=1,
        max_size=4,
    ),
    order=st.permutations(range(4)),
    separator=st.sampled_from(",;|\t"),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\n \n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(
    rows, order, separator, end, quoting, tmp_path_factory
):
    text, file = io.StringIO(), tmp_path_factory.getbasetemp() / "written.csv"
    for row in [("user", "item", "rating", "time"), *rows]:
        writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="")
        writer.writerow([row[at] for at in order])
        text.write(end)
    file.write_bytes(text.getvalue().encode())
    assert as_tuples(read_ratings(file)) == rows
