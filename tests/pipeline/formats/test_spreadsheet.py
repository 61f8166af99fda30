from pipeline.formats.spreadsheet import write_table


def test_a_spreadsheet_runs_no_cell_that_we_write():
    assert write_table(["label"], [["=SUM(A1)"], [-1]]).decode("utf-8-sig").split() == [
        "label",
        "'=SUM(A1)",
        "-1",
    ]
