"""Reports from made-up tables: many models, merged runs, and figures for somebody's paper."""

import itertools
import json
import subprocess
import sys

import invented
import pandas as pd
import pytest
import tiny
from matplotlib.text import Text
from pypdf import PdfReader

import seqreach
from seqreach.errors import SeqreachError
from seqreach.pipeline.plan import Plan

EVERY_STAGE = ["cramming", "support", "cells", "copying"]
ELEVEN = [
    "real",
    "a-fine-tune-with-a-really-long-name-step-143000",
    *(f"model-{i}b" for i in range(9)),
]
LABELS = ("_letters of the county archive 1850-1899", "random tokens")


def redraw(runs, *targets, settings=()):
    config = [f"redraw=[{','.join(map(str, runs))}]", *settings]
    command = [
        sys.executable,
        "-m",
        "seqreach",
        "run",
        *targets,
        "--cores",
        "2",
        "--config",
        *config,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def crowded(folder, models, **settings):
    five = {"natural": [100 * m for m in range(1, 6)], "random": [40 * m for m in range(1, 6)]}
    searches = ["paper", "grow"]
    return invented.run(
        folder,
        models=models,
        stages=EVERY_STAGE,
        searches=searches,
        labels=LABELS,
        **five,
        **settings,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "look"),
    [(ELEVEN[:3], {"width": 3.3, "font_size": 7}), (ELEVEN, {})],
    ids=["one column", "eleven models"],
)
def test_no_words_of_a_figure_collide_or_leave_it(tmp_path, models, look):
    for name, figure in seqreach.load(
        crowded(tmp_path / "run", models, figures=look)
    ).figures.items():
        figure.draw_without_rendering()
        assert figure.get_figwidth() == look.get("width", 7)
        ticks = {
            t
            for ax in figure.axes
            for axis in (ax.xaxis, ax.yaxis)
            for tick in axis.findobj(Text)
            for t in [tick]
            if t is not axis.label
        }
        texts = [
            t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in ticks
        ]
        for text in texts:
            box = text.get_window_extent()
            assert figure.bbox.padded(1).contains(*box.p0), (name, text)
            assert figure.bbox.padded(1).contains(*box.p1), (name, text)
        for one, other in itertools.combinations(texts, 2):
            if not (one.get_text().isdigit() and other.get_text().isdigit()):  # anchors are data
                assert not one.get_window_extent().overlaps(other.get_window_extent()), (
                    name,
                    one,
                    other,
                )
        if name == "figure2":
            legend = [" ".join(text.get_text().split()) for text in figure.legends[0].texts]
            assert LABELS[0] in legend and any(entry.startswith("published") for entry in legend)


@pytest.mark.slow
def test_eleven_models_make_a_report_whose_first_page_says_what_was_found(here):
    redraw([crowded(here / "eleven", ELEVEN)])
    pages = PdfReader("results/eleven-redrawn/paper.pdf").pages
    first = " ".join(pages[0].extract_text().split())
    assert "on 11 models" in first and "supports six, contradicts none" in first
    texts = [page.extract_text() for page in pages]
    length = next(number for number, text in enumerate(texts) if text.startswith("Appendix"))
    assert length <= 6 and "Overview." in first
    paper = " ".join(" ".join(texts[:length]).split())
    assert all(title in paper for title in ("What reproduces", "What does not", "What is new"))
    assert f"Figure 2 for {ELEVEN[-1]}" in tiny.pdf_text("results/eleven-redrawn/paper.pdf")
    lines = [page.extract_text().splitlines() for page in pages]
    continued = [page[1] for page in lines if page[0].startswith("model targets")]
    assert len(continued) > 2
    assert all(row.startswith(("real", "a-fine-tune", "model-")) for row in continued)


@pytest.mark.slow
def test_merged_runs_count_each_measurement_once_and_the_results_choose_the_words(here):
    today = invented.run(here / "today", models=["a"], natural=(100, 400, 900))
    later = invented.run(
        here / "later", models=["a", "b"], searches=["grow"], stages=["cramming"], targets=8
    )
    redraw([today, later, today], settings=["figures={formats: [svg], width: 5}"])
    merged = here / "results/merged"
    assert len(pd.read_csv(merged / "data/cramming.csv")) == len(
        pd.read_csv(today / "data/cramming.csv")
    )
    slopes = pd.read_csv(merged / "tables/slopes.csv").query("source == 'prose'")
    assert slopes[["model", "search"]].values.tolist() == [
        ["a", "paper"],
        ["a", "grow"],
        ["b", "grow"],
    ]
    assert slopes["slope"].tolist() == pytest.approx([400, 100, 120], rel=0.03)
    assert pd.read_csv(merged / "tables/table2.csv")["model"].tolist() == ["a"]
    assert json.loads((merged / "provenance.json").read_text())["hours"] == 4

    assert 'width="360pt"' in (merged / "figures/figure8.svg").read_text()
    (font,) = PdfReader(merged / "figures/figure8.pdf").pages[0]["/Resources"]["/Font"].values()
    assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    first = " ".join(PdfReader(merged / "paper.pdf").pages[0].extract_text().split())
    assert "contradicts one" in first and "What does not. “n50 is linear in m”" in first


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"seed": 1}, "seed"),
        ({"epsilon": 0.1}, "epsilon: set one"),
        ({"cramming": {"first_token": "given"}}, "cramming.first_token"),
        ({"cramming": {"steps": {"paper": 7}}}, "cramming.steps.paper"),
        ({"copying": {"strings": 5}}, "copying.strings"),
    ],
)
def test_runs_whose_settings_conflict_are_refused_by_the_key(here, change, key):
    runs = [
        str(invented.run(here / "a")),
        str(invented.run(here / "b", models=["other"], **change)),
    ]
    with pytest.raises(SeqreachError, match=f"differ in {key}"):
        Plan({"redraw": runs})


@pytest.mark.slow
def test_a_redraw_follows_each_new_epsilon(here):
    recorded, balls = tiny.ROOT / "results/recorded/cpu", []
    for epsilon in (0.01, 0.5):
        redraw([recorded], "upper_bounds", settings=[f"epsilon={epsilon}"])
        balls.append(pd.read_csv("results/cpu-redrawn/tables/upper_bounds.csv")["ball"][0])
    assert balls == pytest.approx([680.6, 403.3], abs=0.1)


def test_settings_that_a_failed_run_left_beside_older_tables_do_not_hide_them(here):
    old, new = (
        invented.run(here / "old", models=["a", "b"]),
        invented.run(here / "new", models=["c"]),
    )
    (new / "data/run.json").replace(old / "data/run.json")
    assert seqreach.load(old).tables["table2"]["model"].tolist() == ["a", "b"]


def test_a_label_is_drawn_as_typed_or_else_with_a_warning(here):
    typed = "Čapek’s letters – 1920"
    run = seqreach.load(invented.run(here / "run", labels=(typed, "日本語")))
    with pytest.warns(seqreach.SeqreachWarning, match="no bundled font has '日本語'"):
        legend = [text.get_text() for text in run.figures["figure2"].legends[0].texts]
    assert typed in legend and not any("日" in entry for entry in legend)


def test_a_loaded_figure_is_an_ordinary_one_with_named_lines(here):
    run = seqreach.load(invented.run(here / "run", models=["a", "b"]))
    assert {"models/a", "models/b"} <= set(run.figures)
    figure = run.figures["figure8"]
    assert not [line for ax in figure.axes for line in ax.lines if "_child" in line.get_label()]
    figure.axes[0].set_yscale("log")
    figure.savefig(here / "log.pdf")
    assert "mathdefault" not in tiny.pdf_text(here / "log.pdf")


def test_a_source_has_one_colour_in_every_figure(here):
    run = seqreach.load(invented.run(here / "run", searches=["grow"]))
    colours = []
    for name in ("figure2", "capacity"):
        (legend,) = run.figures[name].legends
        entries = zip(legend.texts, legend.legend_handles, strict=True)
        colours.append({text.get_text(): handle.get_color() for text, handle in entries})
    assert all(colours[0][source] == colours[1][source] for source in ("prose", "random tokens"))
