import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mnobench import InputError
from support import run

NAMES = ["área", "wall height", "heat", "cool"]
VALUES = np.round(np.random.default_rng(0).normal(size=(20, 4)) * [1, 2000, 1e-3, 10], 6)


def text(separator=",", number=str, names=NAMES, values=VALUES):
    rows = [names, *([number(value) for value in row] for row in values.tolist())]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.fixture
def table(family, tmp_path):
    def make(content, **settings):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return family(path, "table", **{"outputs": ["heat", "cool"]} | settings)

    return make


@pytest.fixture
def rows(drawn):
    def all_rows(read):
        samples = drawn(read)
        values = np.concatenate([samples.inputs.u, samples.y], -1).reshape(len(samples), -1)
        return values[np.lexsort(values.T[::-1])]

    return all_rows


def german(value):
    return f"{value:,.6f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "plain": text(),
    "tabs": text("\t"),
    "bars": text(" | "),
    "semicolons": text(";"),
    "decimal commas": text(";", lambda v: str(v).replace(".", ",")),
    "thousands": text(";", german),
    "quoted commas": text(",", lambda v: f'"{german(v)}"'),
    "quoted thousands": text(",", lambda v: f'"{v:,.6f}"'),
    "exponents": text(", ", lambda v: f"{v:.9E}"),
    "byte-order mark": "\ufeff" + text(),
    "empty rows": "\n" + text().replace("\n", "\n\n,,,\n  \n", 3),
    "windows": text().replace("\n", "\r\n"),
    "title": "Heat and cool, by building, as measured, in May, 2020\n\nsep=;\n" + text(";"),
    "letter case": text(names=[f" {name.upper()} " for name in NAMES]),
    "trailing separator": text().replace("\n", ",\n"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(text().splitlines())),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(table, rows, form):
    np.testing.assert_allclose(rows(table(SAVED[form])), VALUES[VALUES[:, 0].argsort()], rtol=1e-6)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.floats(-1e9, 1e9, width=32), min_size=4, max_size=4),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (";", ".")]),
)
def test_any_number_survives(table, rows, row, marks):
    values = np.vstack([VALUES, row]).astype("f4")
    read = table(text(marks[0], lambda v: str(v).replace(".", marks[1]), values=values))
    np.testing.assert_array_equal(rows(read), values[np.lexsort(values.T[::-1])])


def test_columns_encodings_and_gaps_as_the_card_says(table, rows):
    clean = rows(table(text()))
    np.testing.assert_array_equal(rows(table(text().encode("utf-16"), encoding="utf-16")), clean)
    for choice in ({"inputs": "ÁREA"}, {"ignore": "wall_height"}):
        np.testing.assert_array_equal(rows(table(text(), **choice)), clean[:, [0, 2, 3]])
    gappy = table(text() + "1,?,2,3\n4,5,,6\n", missing="drop")
    np.testing.assert_array_equal(rows(gappy), clean)
    assert gappy.caveats() == ["t.csv: 2 rows that lack a value are left out"]


def test_a_text_column_is_left_out_and_named(table, rows):
    read = table("".join(f"{line},site\n" for line in text().splitlines()))
    assert read.caveats() == ["columns without numbers are left out: site"]
    np.testing.assert_array_equal(rows(read), rows(table(text())))


def test_a_test_file_is_matched_by_column_name(table, drawn, tmp_path):
    (tmp_path / "test.csv").write_text(text(";", str, NAMES[::-1], VALUES[:, ::-1] + 1), "utf-8")
    test = drawn(table(text(), test_path=tmp_path / "test.csv"), "test")
    np.testing.assert_allclose(
        np.dstack([test.inputs.u[:, 0], test.y[:, 0]])[:, 0], VALUES + 1, 1e-6
    )


def test_a_mark_that_may_be_for_thousands_is_not_guessed(table, rows):
    content = "a;heat;cool\n" + "".join(f"{i};1,{i}50;7\n" for i in range(10))
    with pytest.raises(InputError, match=r'line 2, column "heat".*got "1,050". Set `decimal'):
        table(content).problem()
    assert rows(table(content, decimal=","))[0, 1] == pytest.approx(1.05)
    assert rows(table(content, decimal="."))[0, 1] == 1050


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (text(), {"outputs": "het"}, 'one column "het", got none in área, wall height, heat'),
        (text(), {"inputs": "heat"}, '"heat" is named twice'),
        (text(names=["a", "a", "heat", "cool"]), {}, 'one column "a", got 2'),
        (text() + "1,,2,3\n", {}, 'line 22, column "wall height": .* nothing. `missing: drop`'),
        (text() + "\n1,2,3\n", {}, 'line 23, column "cool": expected a number'),
        (text() + "many,1,2,3\n", {}, 'line 22, column "área": .* got "many"'),
        (text() + "1,2,inf,3\n", {}, 'line 22, column "heat": expected a finite'),
        (text() + "1,2,3,4,5\n", {}, "line 22: expected 4 cells"),
        (text(",", german), {}, "expected 4 cells|Expected . fields"),
        (text(";", german) + "1.5;1;1;1\n", {}, 'line 22.*decimal mark ",", got "1.5"'),
        (text(), {"decimal": ","}, 'line 2.*decimal mark ","'),
        ("id,a,heat,cool\nA1,1,2,3\n", {"outputs": "id"}, 'column "id": expected a number'),
        (text().encode("cp1252"), {}, "Set `encoding`"),
        (text(), {"encoding": "nonsense"}, "cannot be read as nonsense"),
        ("", {}, "expected a line of column names"),
        ("1,2,3\n4,5,6\n", {}, "expected a line of column names"),
        ("a,heat,cool\n", {}, "expected rows below the header"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_table_gives_one_line(table, content, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        table(content, **settings).problem()
    assert "\n" not in str(caught.value)


def test_a_kernel_machine_learns_a_table_and_is_certified(tmp_path, rng):
    x = rng.integers(0, 12, size=(300, 2)) / 11
    values = np.c_[x, 2 + np.sin(3 * x[:, 0]), 500 + 100 * x[:, 0] * x[:, 1]]
    (tmp_path / "t.csv").write_text(text(values=values), encoding="utf-8")
    settings = {"path": tmp_path / "t.csv", "outputs": ["heat", "cool"]}
    datasets = [
        {"name": "copies", "family": "table", "settings": settings},
        {"name": "chance", "family": "table", "settings": settings | {"independent": True}},
    ]
    suite = {
        "datasets": datasets,
        "models": ["kernel"],
        "metrics": ["rrmse"],
        "bounds": ["holdout"],
    }
    copies, chance = run(suite, tmp_path)
    assert max(copies.metrics["rrmse"], chance.metrics["rrmse"]) < 0.1
    assert "Is each row of t.csv a separate random draw?" in copies.bounds[0].reason
    assert chance.bounds[0].assumptions[0].startswith("covers new groups")


@pytest.mark.parametrize(
    "content",
    [
        text() + "Total,1,2,3\n",
        text(number=lambda v: f"{v:.9E}".replace("E", "D")),
        text(number=lambda v: f"{v} m"),
        text(number=lambda v: f"{100 * v:.6f}%"),
        "```csv\n" + text() + "```\n",
        "".join(
            f"{f'{i}.03.2020' if i else 'day'},{line}\n"
            for i, line in enumerate(text().splitlines())
        ),
    ],
    ids=["total", "fortran", "unit", "per cent", "fence", "dates"],
)
def test_what_surrounds_the_numbers_changes_nothing(table, rows, content):
    np.testing.assert_allclose(rows(table(content)), rows(table(text())), rtol=1e-6)


def test_a_column_with_two_units_is_refused(table):
    content = text(number=lambda v: f"{v} m") + "1 km,2 m,3 m,4 m\n"
    with pytest.raises(InputError, match='line 22, column "área": expected the unit "m"'):
        table(content).problem()


def test_arff_is_read_like_csv(table, family, rows, tmp_path):
    names = ["a", "b", "heat", "cool"]
    header = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in names)
    (tmp_path / "t.arff").write_text(f"{header}@data\n" + text().partition("\n")[2])
    read = family(tmp_path / "t.arff", "table", outputs=names[2:])
    np.testing.assert_array_equal(rows(read), rows(table(text())))


def test_an_arff_row_with_a_decimal_comma_is_refused(family, tmp_path):
    header = "@relation r\n@attribute a numeric\n@attribute b numeric\n@data\n"
    (tmp_path / "t.arff").write_text(f"{header}% 1, 2, 3\n1,2\n1,5,3\n")
    with pytest.raises(InputError, match="line 7: expected 2 values"):
        family(tmp_path / "t.arff", "table", outputs="b").problem()


def test_a_column_named_no(tmp_path):
    (tmp_path / "t.csv").write_text(text(names=["a", "b", "c", "NO"]))
    card = "{name: air, family: table, settings: {path: t.csv, outputs: [NO]}}"
    (tmp_path / "s.yaml").write_text(f"datasets: [{card}]\nmodels: [mean]\nbounds: []")
    (record,) = run(tmp_path / "s.yaml", tmp_path / "out")
    assert (record.status, record.settings["dataset"]["settings"]["outputs"]) == ("ok", ["NO"])


@pytest.mark.parametrize("settings", [{"group": "Specimen"}, {"independent": True}])
@pytest.mark.parametrize("header", ["specimen", ""])
def test_the_rows_of_a_specimen_stay_in_one_split(tmp_path, family, drawn, rng, header, settings):
    header = "specimen" if "group" in settings else header
    rows = (f"S{i % 30},{rng.random()},{i % 30 + rng.random()}" for i in range(150))
    (tmp_path / "t.csv").write_text("\n".join([f"{header},a,y", *rows]))
    read = family(tmp_path / "t.csv", "table", outputs=["y"], **settings)
    splits = [
        drawn(read, name).y.floor().unique() for name in ("train", "validation", "holdout", "test")
    ]
    assert [*map(len, splits)] == [18, 3, 3, 6] and read.problem().iid_operators


def test_a_row_without_a_group_is_refused(tmp_path, family):
    (tmp_path / "t.csv").write_text("run,a,y\nA,1,2\n,2,3\nB,3,4\n")
    with pytest.raises(InputError, match='line 3, column "run": expected the label of a group'):
        family(tmp_path / "t.csv", "table", outputs=["y"], group="run").problem()


ROWS = np.random.default_rng(3).uniform(1, 9, (30, 3)).round(3)


def lines(mark=" ", rows=ROWS):
    return "".join(mark.join(map(str, row)) + "\n" for row in rows)


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["Made by the solver"]]).to_excel(book, sheet_name="About", header=False)
        frame = pd.DataFrame([["mm", "-", "MPa"], *ROWS], columns=["a", "b", "stress"])
        frame.to_excel(book, sheet_name="Runs", startrow=2, startcol=1, index=False)


FORMS = {
    "savetxt.dat": "# a b stress\n" + lines(),
    "plain.txt": "a   b   stress\n" + lines("   "),
    "comments.dat": "# made by solver\n#a b stress\n# m s Pa\n"
    + lines(rows=ROWS[:9])
    + "# restart\n\n"
    + lines(rows=ROWS[9:]),
    "mixed.dat": "# a \tb \tstress\n" + lines(" \t"),
    "comsol.txt": "% Model: x.mph\n% a (mm)    b     stress\n" + lines("    "),
    "german.dat": "a b stress\n" + lines().replace(".", ","),
    "units.dat": "a b stress\n[mm] [-] [MPa]\n" + lines(),
    "units.csv": "a;b;stress\nmm;1;N/mm^2\n" + lines(";").replace(".", ",").replace("\n", "0\n"),
    "dashes.tsv": "a\tb\tstress\n-\t-\t-\n" + lines("\t"),
    "commented.csv": "# run 3\n# a,b,stress\n" + lines(","),
    "a.xlsx": workbook,
    "a.parquet": lambda path: pd.DataFrame(
        ROWS, columns=["a", "b", "stress"], index=np.arange(30) ** 2
    ).to_parquet(path),
    "a.feather": lambda path: pd.DataFrame(ROWS, columns=["a", "b", "stress"]).to_feather(path),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_a_table_gives_its_rows(name, tmp_path, family, drawn):
    form, path = FORMS[name], tmp_path / name
    form(path) if callable(form) else path.write_text(form)
    read = family(path, "table", outputs=["stress"])
    samples = drawn(read)
    found = np.c_[samples.inputs.u.flatten(1), samples.y.flatten(1)]
    np.testing.assert_allclose(sorted(found.tolist()), sorted(ROWS.tolist()), 1e-6)
    assert read.problem().v.given_names == ["stress"] and read.problem().u.given_names[1] == "b"


def test_between_spaces_a_missing_cell_cannot_shift_the_others(tmp_path, family):
    (path := tmp_path / "t.dat").write_text("a b stress\n" + lines() + "1 2\n" + lines())
    with pytest.raises(InputError, match="line 32: expected 3 cells, got fewer"):
        family(path, "table", outputs=["stress"], missing="drop").problem()


def test_words_that_repeat_are_a_category_and_names_are_not(tmp_path, family, drawn):
    materials = np.array(["oak", "Steel", "OAK. "] * 10)
    frame = pd.DataFrame({"name": [f"s{i}x" for i in range(30)], "material": materials})
    frame = frame.assign(specimen=[*"ABCDE"] * 6, day=["2020-01-01", "2020-01-02"] * 15)
    frame = frame.assign(grade=[304, 316] * 15, a=ROWS[:, 0])
    frame.assign(y=(materials == "Steel") + frame.grade).to_csv(path := tmp_path / "t.csv")
    read = family(path, "table", outputs=["y"], categories=["grade"])
    names = ["material=oak", "material=steel", "grade=304", "grade=316", "a"]
    assert read.problem().u.given_names == names
    samples = drawn(read)
    np.testing.assert_array_equal(
        samples.inputs.u.flatten(1).numpy() @ [0, 1, 304, 316, 0], samples.y.ravel()
    )


def test_none_and_sodium_are_values_of_a_category(table, drawn):
    words, gaps = ["None", "Na", "Zn"], {3: "None", 4: "-nan", 5: "NA", 6: "-1.#IND"}
    lines = [f"{words[i % 3]},{gaps.get(i, i / 4)},{i},1\n" for i in range(30)]
    read = table("coat,load,heat,cool\n" + "".join(lines), missing="drop")
    assert read.problem().u.names == ["coat=na", "coat=none", "coat=zn", "load"]
    samples = drawn(read)
    u, heat = samples.inputs.u[:, 0, 0], samples.y[:, 0, 0, 0]
    assert sorted(heat.tolist()) == [i for i in range(30) if i not in gaps]
    assert (u[:, 1] == (heat % 3 == 0)).all() and (u[:, 3] == heat / 4).all()
