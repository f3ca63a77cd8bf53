import gzip

import pytest

from foldin import FoldinError, read_ratings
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
    "typed": " \n" + "".join("{}, {}, {}, {},\n \t\n".format(*row) for row in ROWS),
    "spreadsheet": "\ufeffMy ratings\r\n\r\nDate;Rating;Note;Item ID;User ID\r\n"
    '2017-07-14 02:40:00;4,5;"a; b";0042;3\r\n;;;;\r\n'
    "2017-07-14 02:41:00;-2;;42;3\r\n\r\n2017-07-14T02:42:00Z; 1 ;; 42 ;Zoë\r\n\r\n",
}


@pytest.mark.parametrize("layout", SAME)
def test_layouts_give_the_same_ratings(layout, tmp_path):
    plain, packed = tmp_path / "ratings.dat", tmp_path / "ratings.csv.gz"
    plain.write_bytes(SAME[layout].encode())
    packed.write_bytes(gzip.compress(SAME[layout].encode()))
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
        (b"user,item\n1,2\n", "line 1: the header has no rating"),
        (b"user,item,score,stars\n1,2,3,4\n", "'score' and 'stars'"),
        (b"a,b,c\n1,2,3\n", "line 1: expected a header"),
        (b"1,2,3\n\n1,3,fine\n", "line 3: the rating 'fine'"),
        (b"1,2,3\n1,9.78E+12,4\n", "line 2: the id 9.78E.12 is in exponent form"),
        (b"1:\n5,3,2005-01-01\n2:\n6,x,2005-01-01\n", "line 4: the rating 'x'"),
        (b"1,2,3\n1,3,nan\n", "line 2: the rating 'nan'"),
        (b"1,2,3\n1,3,\n", "line 2: the rating is missing"),
        (b"1,2,3\n,3,4\n", "line 2: the user is missing"),
        (b"user,item,rating\n1,2,3\n1,3\n", "line 3: expected 3 columns, found 2"),
        (b"1,2,3,100\n1,3,4,01/02/2024\n", "line 2: '01/02/2024' is not a time"),
        (b"1,2,3,100\n1,3,4,9000000000\n", "line 2: the time 2255"),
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
