from datetime import UTC, date, datetime

import pytest

from coincide import CoincideError

MANY = [str(number) for number in range(1, 1000)]


@pytest.fixture
def column(load):
    """Reads cells as the column x, and returns its values and the notes."""

    def run(cells, separator="\t", **options):
        lines = [f"{cell}{separator}a\n" for cell in cells]
        table, notes = load("".join([f"x{separator}y\n", *lines]), **options)
        return table["x"], notes

    return run


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3"], [1, 2, -3]),
        (["1e3", ".5", "-inf", "NaN"], [1000.0, 0.5, float("-inf"), None]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,5", "2"], [1.5, 2.0]),
        (["1,234.5", "12,34,567"], [1234.5, 1234567.0]),
        (["1.234,5", "1\xa0000", "1'000"], [1234.5, 1000.0, 1000.0]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["(1.5)", "2.5-", "−3", "４"], [-1.5, -2.5, -3.0, 4.0]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3.0, 4.0]),
        ([str(2**62 + 1), "NULL"], [2**62 + 1, None]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "Mild", "Na", "-"], ["None", "Mild", "Na", "-"]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["02/01/2024", "15/03/2024"], [date(2024, 1, 2), date(2024, 3, 15)]),
        (["1/2/2024", "3/15/2024"], [date(2024, 1, 2), date(2024, 3, 15)]),
        (["02.01.2024", "2024/01/02"], [date(2024, 1, 2)] * 2),
        (["2 Jan 2024", "January 2, 2024", "02-Jan-24"], [date(2024, 1, 2)] * 3),
        (["2024-01-02", "2024-01-02T00:00", "2024-01-02 00:00:00.0"], [datetime(2024, 1, 2)] * 3),
        (["2. März 2024", "02-mrt-24", "2 de marzo de 2024"], [date(2024, 3, 2)] * 3),
        (["1er sept. 2024", "Sept. 1, 2024", "1 Sep 2024"], [date(2024, 9, 1)] * 3),
        (["1 Jan 2024"] * 300 + ["1 Okt 2024"], [date(2024, 1, 1)] * 300 + [date(2024, 10, 1)]),
        (["1/13/2024 3:04 PM"], [datetime(2024, 1, 13, 15, 4)]),
        (
            ["2024-01-02T09:00Z", "2024-01-02 10:00+01:00"],
            [datetime(2024, 1, 2, 9, tzinfo=UTC)] * 2,
        ),
    ],
)
def test_usual_spellings(column, cells, values):
    found, notes = column(cells)
    assert (found, notes) == (values, "")
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize(
    ("cells", "last", "note"),
    [
        ([*MANY, "1.5"], 1.5, ""),
        ([*MANY, " 5"], 5, ""),
        ([*MANY, "1,234.5"], 1234.5, ""),
        ([*MANY, "none"], None, "'none' was read as a missing value (1 row)"),
        ([*MANY, "007"], "007", "--type x=number"),
        ([*MANY, str(2**64 + 1)], str(2**64 + 1), "--type x=number"),
        ([*MANY, *(f"w{n}" for n in MANY)], "w999", "beside 999 numbers"),
        (["2", "4", "more"] * 5, "more", "'more' in row 4"),
        ([""] * 500 + ["2024-01-02"], date(2024, 1, 2), ""),
        ([""] * 500 + ["a"], "a", ""),
        (["a"] * 500 + [" b "], "b", ""),
        (["01/02/2024"] * 500 + ["01/22/2024"], date(2024, 1, 22), ""),
        (["male", "NA"], None, "--type x=text"),
        (["EU", "AS", "NA"], "NA", "--na NA"),
        (["12%", "3.5%"], 0.035, "read as 0.035"),
        (["13/04/24"], date(2024, 4, 13), "--date-order"),
        (["1.5", str(2**62 + 1)], float(2**62), "keep every digit"),
        ([str(45_290 + day) for day in range(5)], 45_294, "--type x=date"),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_the_last_cell_counts_as_much_as_the_first(column, cells, last, note):
    values, notes = column(cells)
    assert (len(values), values[-1], type(values[-1])) == (len(cells), last, type(last))
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("cells", "cause", "options", "last"),
    [
        ([*MANY, "oops"], "'oops' in row 1,001 .* --na oops", {"na": "oops"}, None),
        ([*MANY, "oops"], "--type x=text", {"types": {"x": "text"}}, "oops"),
        (["low"] * 300 + [f"{n}.5" for n in MANY], "300 such cells", {"na": ["low"]}, 999.5),
        (["1.234", "2.500"], "1.234 or 1234.* --decimal ','", {"decimal": ","}, 2500),
        (["1,234", "2,500"], "--decimal '.'", {"decimal": "."}, 2500),
        (["01/02/2024"], "2024-02-01 or 2024-01-02", {"date_order": "mdy"}, date(2024, 1, 2)),
        (["1.5", "2.5", "1,5"], "two ways", {"types": {"x": "text"}}, "1,5"),
        (["13/01/2024", "01/13/2024"], "two ways", {"types": {"x": "text"}}, "01/13/2024"),
        (["2024-01-02"] * 9 + ["00000000"], "row 11", {"na": "00000000"}, None),
        (["2024-01-02"] * 9 + ["2024-02-30"], "row 11", {"na": "2024-02-30"}, None),
    ],
    ids=lambda value: repr(value)[-25:],
)
def test_doubts_are_refused_until_an_option_settles_them(column, cells, cause, options, last):
    with pytest.raises(CoincideError, match=cause):
        column(cells, ";")
    assert column(cells, ";", **options)[0][-1] == last


def test_other_columns_settle_a_doubt(load):
    table, _ = load("a;b;c;d\n1.234;1,5;01/02/2024;01/22/2024\n")
    assert (table["a"], table["c"]) == ([1234], [date(2024, 1, 2)])
    assert load("sex,mass\nmale,1\nNA,NA\n") == ({"sex": ["male", None], "mass": [1, None]}, "")


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["007", "8"], {"types": {"x": "number"}}, [7, 8]),
        (["NA", "1.0", ""], {"types": {"x": "text"}}, ["NA", "1.0", None]),
        (["45293"], {"types": {"x": "date"}}, [date(2024, 1, 2)]),
        (["45293.5"], {"types": {"x": "date"}}, [datetime(2024, 1, 2, 12)]),
        (["20240102"], {"types": {"x": "date"}}, [date(2024, 1, 2)]),
        (["24-01-02"], {"date_order": "ymd"}, [date(2024, 1, 2)]),
        (["-999", "-999.0", "1"], {"na": [-999]}, [None, None, 1]),
        (["EU", "NA"], {"na": "NA"}, ["EU", None]),
    ],
)
def test_options(column, cells, options, values):
    assert column(cells, **options) == (values, "")


def test_a_type_that_the_cells_do_not_have_is_refused(column):
    with pytest.raises(CoincideError, match="cannot be read as numbers: it has 'a' in row 2"):
        column(["a", "b"], types={"x": "number"})
