import pytest

from monai_hrnet import InputError
from monai_hrnet.io.tables import read_table, write_table
from tests.support import read_rows

SAVED_WAYS = [
    "x,y\n1.5,-2\n",
    "\ufeffX;Y\r\n\r\n1,5;-2\r\n;\r\n",
    'My points\n\n"x", y ,\n1.5, -2,\n',
    "x\ty\n1.5\t−2\n",
    'sep=;\nx;y\n"1.5";-2e0',
]


@pytest.mark.parametrize("text", SAVED_WAYS)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv", "xy").numbers("xy").tolist() == [[1.5, -2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n1,2", "x, y"),
        (b"x,y\n1,", "line 2"),
        (b"x,y\n1,5,2,5", "more cells"),
        (b'x,y\n"1,234",2.5', "1,234"),
        (b"x,y\n\xe9,1", "UTF-8"),
        (b"x,y,X\n1,2,3", "twice"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.csv", "xy").numbers("xy")


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.csv", "abc", [{"a": "=1+1", "b": -2.5, "c": "-3"}])
    assert read_rows(tmp_path / "t.csv") == [{"a": "'=1+1", "b": "-2.5", "c": "-3"}]
