import shutil
import subprocess

import pytest

from made_up import LABELS, cell, labelled
from mnobench.results.report import Format, render

DOCUMENT = r"""\documentclass{article}\usepackage{booktabs}
\begin{document}\input{tables}\end{document}"""


def test_the_table_has_rules_mathematics_and_escaped_labels():
    lines = render([cell("a_b|c", 2.5e-5), cell("1e-05", -2.0)], Format.latex).splitlines()
    body = lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")]
    first, second = (line.removesuffix(r" \\").split(" & ") for line in body)
    assert first[:3] == ["1", "1e-05", "$-$2.00"]
    assert second[:3] == ["2", r"a\_b\textbar{}c", r"2.50$\times10^{-5}$"]
    assert second[-1] == "$10^{66.0}$ vacuous"
    assert r"\begin{tabular}{@{}rl" + "r" * (len(first) - 3) + "l@{}}" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_any_label_compiles_and_a_real_table_fits_the_text_width(tmp_path):
    def compiled(records):
        (tmp_path / "tables.tex").write_text(render(records, Format.latex))
        (tmp_path / "paper.tex").write_text(DOCUMENT)
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
        return subprocess.check_output(command, cwd=tmp_path, errors="replace")

    assert "Output written" in compiled([*map(labelled, LABELS)])
    assert "Overfull" not in compiled([cell("sketched-kernel", 0.00123, parameters=1_234_567)])
