import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mnobench
from browsers import program
from made_up import LABELS, cell, folder_of, labelled, study
from mnobench.results.report import Format, render, render_pivot, render_trials
from mnobench.results.tables.pivot import make_pivot

FOREIGN = "\u03bd=1 na\xefve \xd7 \u6a21"
DOCUMENT = r"""\documentclass{article}\usepackage{booktabs,graphicx}
\begin{document}\input{tables}\end{document}"""


def test_the_table_has_rules_mathematics_and_escaped_labels():
    records = [cell("a_b|c", 2.5e-5, ood_metrics={}), cell("1e-05", -2.0, ood_metrics={})]
    lines = render(records, Format.latex).splitlines()
    body = lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")]
    first, second = (line.removesuffix(r" \\").split(" & ") for line in body)
    assert first[:3] == ["1", "1e-05", "$-$2.00"]
    assert second[:3] == ["2", r"a\_b\textbar{}c", r"2.50$\times10^{-5}$"]
    assert second[-1] == "$10^{66.0}$ vacuous"
    assert r"\begin{tabular}{@{}rl" + "r" * (len(first) - 3) + "l@{}}" in lines


@pytest.fixture
def compiled(tmp_path):
    """The log of pdfLaTeX, and the text of the paper."""
    pdflatex, pdftotext = program("pdflatex"), program("pdftotext")

    def run(tables):
        (tmp_path / "tables.tex").write_bytes(
            tables.encode() if isinstance(tables, str) else tables
        )
        (tmp_path / "paper.tex").write_text(DOCUMENT)
        command = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "paper"]
        log = subprocess.check_output(command, cwd=tmp_path, errors="replace")
        command = [pdftotext, "-layout", "paper.pdf", "-"]
        return log, subprocess.check_output(command, cwd=tmp_path, errors="replace")

    return run


def test_any_label_compiles_and_a_real_table_fits_the_text_width(compiled):
    labels = [*LABELS, FOREIGN, "".join(map(chr, range(0xA1, 0x180)))]
    records = [*map(labelled, labels), *study(LABELS[5])]
    texts = [render(records, Format.latex), render_trials(records, Format.latex)]
    texts += [render_pivot(make_pivot(records, against=LABELS[5]), Format.latex)]
    assert "Output written" in compiled("\\clearpage\n".join(texts))[0]
    real = [cell("sketched-kernel", 0.00123, parameters=1_234_567), *study()]
    assert "Overfull" not in compiled(render(real, Format.latex))[0]


def test_the_table_of_the_full_suite_compiles_with_a_figure_and_the_methods(
    compiled, cli, tmp_path
):
    full = Path(__file__).parents[2] / "results" / "reference" / "full"
    folder_of([cell(bounds=[], history=[], examples=[])], tmp_path / "out")
    assert cli("report", "out", "--figures", "f", "--figure-format", "pdf")[0] == 0
    options = ["--pivot", "--metrics", "rel_l2,mse", "--against", "mno", "--format", "latex"]
    table = cli("report", full, *options)[1]
    figure = r"\noindent\includegraphics[width=\linewidth]{f/d.errors.pdf}"
    log, text = compiled(
        f"{table}\n{figure}\n\n" + cli("report", full, "--methods", "--format=latex")[1]
    )
    assert not re.search(r"Overfull \\[hv]box \(\d\d|Float too large", log)
    assert "f/d.errors.pdf" in log and "Anandkumar" in text
    means = mnobench.load(full).groupby(["dataset", "model"]).rel_l2.mean()
    assert [mean for mean in means if f"{mean:#.3g}" not in text and mean > 1e-4] == []


def test_redirected_latex_is_utf_8_whatever_the_code_page(compiled, tmp_path):
    folder = folder_of([cell(FOREIGN)], tmp_path / "out")
    command = [sys.executable, "-m", "mnobench", "report", folder, "--pivot", "--format", "latex"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "\u6a21" in output.decode("utf-8") and rb"\u03bd" not in output
    assert re.search("\u03bd ?=1 .*U\\+6A21", compiled(output)[1])


def test_bibtex_reads_the_references_with_their_accents_and_surnames(cli, tmp_path):
    scores = {"rank_by": "rollout", "metrics": {"rollout": 1.0}}
    folder_of([cell(architecture="koopman", **scores)], tmp_path / "out")
    assert cli("report", "out", "--methods", "--output", "refs.bib")[0] == 0
    (tmp_path / "paper.aux").write_text("\\citation{*}\n\\bibstyle{abbrv}\n\\bibdata{refs}\n")
    subprocess.run([program("bibtex"), "paper"], cwd=tmp_path, check=True, capture_output=True)
    printed = " ".join((tmp_path / "paper.bbl").read_text("ascii").replace("~", " ").split())
    assert "G. {Di Fatta}," in printed and "R. Westermann," in printed
    assert "Giuseppe Di Fatta," in " ".join(cli("report", "out", "--methods")[1].split())
