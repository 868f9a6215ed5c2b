import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.font_manager import findfont, get_font

from seqreach.render import labels, style
from seqreach.render.markup import Table, latex_text
from seqreach.render.settings import Figures

AWKWARD = [
    "\n",
    "$",
    "$x^$",
    "=1+1",
    "\\",
    "）",
    "a|b",
    "<eos>",
    "**",
    "中",
    "ν",
    "[a](b)",
    "&amp;",
]


@pytest.mark.parametrize(
    ("token", "label"),
    [
        ("\n\n", "newline × 2"),
        ("\n" + " " * 30, "newline + space × 30"),
        ("\n" + " " * 31, "newline + space × 31"),
        (" the", "“ the”"),
        ("=", "“=”"),
        ("）", "“<fullwidth right parenthesis>”"),
        ("中\n", "“<U+4E2D><newline>”"),
    ],
)
def test_labels_name_what_might_not_print(token, label):
    assert labels.token_label(token) == label


@given(st.text())
def test_the_figures_font_has_every_character_of_any_label(text):
    glyphs = get_font(findfont("DejaVu Sans")).get_charmap()
    assert all(ord(character) in glyphs for character in labels.token_label(text))


@given(st.text() | st.sampled_from(AWKWARD))
def test_markdown_shows_any_token_as_text(text):
    label = labels.token_label(text)
    parsed = (
        MarkdownIt()
        .enable("table")
        .parse(Table("", [{"token": label}], {"token": "token"}).markdown())
    )
    cell = [token for token in parsed if token.type == "inline"][-1]
    assert [(child.type, child.content) for child in cell.children] == [("text", label)]


@given(st.text() | st.sampled_from(AWKWARD))
def test_latex_is_ascii_with_no_live_special_character(text):
    escaped = latex_text(labels.token_label(text))
    harmless = r"\\[&%$#_{}]|\\text\w+\{(\\char34)?\}|\{[][*-]\}|\$\\(times|theta|varepsilon)\$"
    assert escaped.isascii() and not re.search(r"[\\&%$#_{}~^]", re.sub(harmless, "", escaped))


@pytest.mark.filterwarnings("error")
def test_awkward_tokens_draw_without_a_warning(tmp_path):
    with style.applied(Figures()):
        figure, axes = style.panels(["tokens"])
        for row, token in enumerate(AWKWARD):
            axes["tokens"].text(0, row / 20, labels.token_label(token))
        style.save(figure, tmp_path / "figure.pdf", Figures())
    assert (tmp_path / "figure.png").stat().st_size > 10_000


def test_latex_tables_use_booktabs_and_align_their_numbers():
    row = {"model": "a_b", "n50": "8.5", "published": None}
    latex = Table("", [row], {name: name for name in row}).latex()
    assert latex.splitlines()[2:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"model & n50 \\",
        r"\midrule",
        r"a\_b & 8.5 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
