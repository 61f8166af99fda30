import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.spreadsheet import TableError
from pipeline.sources.label_tables import read_label_table

CLEAN = "file,label\na.jpg,Käfer\nb.jpg,NA\nc.jpg,001\n"
EXPECTED = [("a.jpg", "Käfer"), ("b.jpg", "NA"), ("c.jpg", "001")]


def labels(data, **columns):
    return [(claim.file, claim.label) for claim in read_label_table(data, columns)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("file,label", "File Name,LABEL"),
        "Survey of June, by label\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, encoding):
    assert labels(text.encode(encoding)) == EXPECTED


@given(
    st.lists(st.text("aé,;\t\"'=<b>/ 虫", min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_label_survives_a_table(names, delimiter):
    text = io.StringIO()
    rows = [(f"{number}.jpg", name) for number, name in enumerate(names)]
    csv.writer(text, delimiter=delimiter).writerows([("file", "label"), *rows])
    assert labels(text.getvalue().encode()) == rows


def test_column_names_can_be_set():
    assert labels(b"Foto;Art;label\na.jpg;moth;x\n", file="Foto", label="Art") == [
        ("a.jpg", "moth")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na.jpg,moth, grey\n", "row 2 has more cells"),
        ('file,label\na.jpg,"moth\nb.jpg,fly\n', "row 2 has a stray or unclosed quote"),
        ("file,label,Label\na.jpg,moth,fly\n", "two columns could be the label"),
        ("file,art\na.jpg,moth\n", "no column is headed `label`"),
        ("file,label,time\na.jpg,moth,01/02/2024 10:00\n", "row 2 .* day and month"),
        ("file,label,time\na.jpg,moth,22:15\n", "row 2 has the time '22:15'"),
        ("PK\3\4\24\0 a workbook", "save it as CSV"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(text, cause):
    with pytest.raises(TableError, match=cause):
        labels(text.encode())


@pytest.mark.parametrize(
    "times",
    [
        ("2024-02-01 10:00", "2024-02-25T10:00:00+02:00"),
        ("01/02/2024 10:00", "25/02/2024 10:00"),
        ("2/1/2024 10:00 AM", "2/25/2024 10:00 AM"),
        ("01.02.2024 10:00", "2024:02:25 10:00:00"),
    ],
)
def test_one_clear_date_settles_a_column(times):
    text = "file,label,time\n" + "".join(f"a.jpg,moth,{time}\n" for time in times)
    taken = [claim.taken for claim in read_label_table(text.encode(), {})]
    assert taken == ["2024-02-01T10:00:00", "2024-02-25T10:00:00"]


@pytest.mark.parametrize(
    "data",
    [
        "file,label\na.jpg,稻飞虱\nb.jpg,二化螟\n".encode("gbk"),
        "file,label\na.jpg,тля\n".encode("cp1251"),
        "file,label\na.jpg,Käfer\n".encode() + b"b.jpg,fly\xa0\n",
    ],
    ids=["GBK", "Cyrillic", "a stray byte"],
)
def test_a_table_in_another_encoding_is_refused_rather_than_garbled(data):
    with pytest.raises(TableError, match="save it as CSV UTF-8"):
        labels(data)


def test_a_quoted_cell_is_unchanged():
    assert labels(b'file,label\na.jpg,"""black"" , winged"\n') == [("a.jpg", '"black" , winged')]


def times(*cells):
    rows = "".join(f"a.jpg,moth,{cell}\n" for cell in cells)
    return [claim.taken for claim in read_label_table(f"file,label,time\n{rows}".encode(), {})]


def test_times_may_have_dashes_a_short_year_or_no_value():
    assert times("2025-06-01 22-15-00", "25-06-01 22:15:00", "NA") == [
        "2025-06-01T22:15:00",
        "2025-06-01T22:15:00",
        "",
    ]
