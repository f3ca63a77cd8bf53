import pytest

from foldin import FoldinError
from foldin_serve.titles import read_titles


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n007,"Léon, The",Crime|Drama\n8,Up,\n',
        "007::Léon, The::Crime|Drama\n8::Up::\n",
        "\ufeff\r\n007;Léon, The\r\n\r\n 8 ; Up\r\n9;\r\n",
        'My films\n\nTitle,Year,Item ID\n"Léon, The",1994,007\nUp,2009,8',
        "007|Léon, The|1994\n8|Up|2009",
        "007\tLéon, The\r8\tUp",
    ],
)
def test_layouts_give_the_same_titles(text, tmp_path):
    (file := tmp_path / "items").write_bytes(text.encode())
    titles = read_titles(str(file))
    assert titles == {"007": "Léon, The", "8": "Up"}


@pytest.mark.parametrize(("data", "words"), [(b"", "id and title"), (b"1,L\xe9on", "not UTF-8")])
def test_other_files_are_refused(data, words, tmp_path):
    (file := tmp_path / "items").write_bytes(data)
    with pytest.raises(FoldinError, match=words):
        read_titles(str(file))
