"""Reports from made-up tables: many models, merged runs, and figures for somebody's paper."""

import itertools
import json
import re

import invented
import pandas as pd
import pytest
import tiny
import yaml
from matplotlib.text import Text
from pypdf import PdfReader

import seqreach
from seqreach.errors import SeqreachError
from seqreach.render import style
from seqreach.render.settings import Figures
from seqreach.report import products
from seqreach.runs import description
from seqreach.store import formats

EVERY_STAGE = ["cramming", "support", "cells", "copying"]
ELEVEN = [
    "real",
    "a-fine-tune-with-a-really-long-name-step-143000",
    *(f"model-{i}b" for i in range(9)),
]
PAPERS_MODELS = yaml.safe_load((tiny.ROOT / "config/presets/paper.yaml").read_text())["models"]
LABELS = ("_letters of the county archive 1850-1899", "random tokens")


def redraw(*runs, **settings):
    tiny.make_everything({"redraw": list(map(str, runs)), **settings})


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


def shown_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
    return [label for at, label in pairs if low <= at <= high]


def assert_apart(name, pairs, room=0):
    for one, other in pairs:
        box = one.get_window_extent().padded(room)
        assert not box.overlaps(other.get_window_extent()), (name, one, other)


def assert_legible(name, figure):
    figure.draw_without_rendering()
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    ticks = {text for axis in axes for text in axis.findobj(Text) if text is not axis.label}
    words = [t for t in figure.findobj(Text) if t.get_visible() and t.get_text() and t not in ticks]
    for text in words:
        corners = text.get_window_extent().corners()
        assert all(figure.bbox.padded(1).contains(*corner) for corner in corners), (name, text)
    # Anchors are data, so two of them may overlap.
    pairs = itertools.combinations(words, 2)
    assert_apart(name, [pair for pair in pairs if not all(t.get_text().isdigit() for t in pair)])
    for axis in axes:
        pairs = itertools.combinations(shown_ticks(axis), 2)
        assert_apart(name, pairs, room=2 if axis.axis_name == "x" else 0)
        assert axis.get_scale() != "log" or len(shown_ticks(axis)) > 1, (name, axis.label)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["main", "quick", "typed"])
def test_no_words_or_ticks_of_a_recorded_figure_collide(run):
    folder = tiny.recorded(run) if run == "typed" else tiny.ROOT / "results/recorded" / run
    for name, figure in seqreach.load(folder).figures.items():
        with style.applied(Figures()):  # the font size decides how many ticks an axis gets
            assert_legible(name, figure)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "look"),
    [(ELEVEN[:3], {"width": 3.3, "font_size": 7}), (ELEVEN, {})],
    ids=["one column", "eleven models"],
)
def test_no_words_of_a_figure_collide_or_leave_it(tmp_path, models, look):
    run = seqreach.load(crowded(tmp_path / "run", models, figures=look))
    for name, figure in run.figures.items():
        assert figure.get_figwidth() == look.get("width", 7)
        assert_legible(name, figure)  # as a notebook draws it
        with style.applied(Figures(**look)):
            assert_legible(name, figure)
        if name == "figure2":
            legend = [" ".join(text.get_text().split()) for text in figure.legends[0].texts]
            assert LABELS[0] in legend and any(entry.startswith("published") for entry in legend)


@pytest.mark.slow
def test_merged_runs_count_each_measurement_once(here):
    today = invented.run(here / "today", models=["a"], natural=(100, 400, 900))
    later = invented.run(
        here / "later", models=["a", "b"], searches=["grow"], stages=["cramming"], targets=8
    )
    redraw(today, later, today, figures={"formats": ["svg"], "width": 5})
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


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"seed": 1}, "seed"),
        ({"epsilon": 0.1}, "epsilon: set one"),
        ({"cramming": {"first_token": "given"}}, "cramming.first_token"),
        ({"cramming": {"steps": {"paper": 7}}}, "cramming.steps.paper"),
        ({"copying": {"steps": 500}}, "copying.steps"),
    ],
)
def test_runs_whose_settings_conflict_are_refused_by_the_key(here, change, key):
    runs = [
        str(invented.run(here / "a")),
        str(invented.run(here / "b", models=["other"], **change)),
    ]
    with pytest.raises(SeqreachError, match=f"differ in {key}"):
        tiny.described({"redraw": runs})


def test_searches_may_differ_in_their_cue_and_each_keeps_its_own_through_a_merge(here):
    cued = invented.run(here / "a", searches=["paper"], cramming={"first_token": "given"})
    plain = invented.run(here / "b", searches=["grow"])
    tiny.measure({"redraw": [str(cued), str(plain)]})
    gaps = [seqreach.load(run).tables["gap"] for run in (cued, plain, "results/merged")]
    alone, merged = pd.concat(gaps[:2]), gaps[2]
    assert merged["reached_bits"].tolist() == pytest.approx(alone["reached_bits"].tolist())
    other = invented.run(here / "c", searches=["paper"])
    with pytest.raises(SeqreachError, match=r"differ in cramming\.first_token"):
        tiny.described({"redraw": ["results/merged", str(other)]})


@pytest.mark.parametrize("change", [{"strings": 5}, {"lengths": [10, 20]}])
def test_copying_may_be_tested_otherwise_on_another_model_but_not_on_the_same(here, change):
    first, same = invented.run(here / "a"), invented.run(here / "b", copying=change)
    other = invented.run(here / "c", models=["other"], copying=change)
    merged = tiny.described({"redraw": [str(first), str(other)]})
    assert [model.name for model in merged.models] == ["mine", "other"]
    with pytest.raises(SeqreachError, match=f"differ in copying.{next(iter(change))} of mine"):
        tiny.described({"redraw": [str(first), str(same)]})


@pytest.mark.parametrize(
    ("copied", "last_shown"),
    [((100, 100, 95, 0, 0, 0, 0), 150), ((100, 100, 0, 0, 0, 1, 0), 1000), ((0,) * 7, 100)],
)
def test_figure_4_hides_only_lengths_at_which_nothing_was_copied(here, copied, last_shown):
    (ax,) = seqreach.load(invented.run(here / "a", copied=copied)).figures["figure4"].axes
    assert max(n for n in invented.COPY_LENGTHS if n < ax.get_xlim()[1]) == last_shown


@pytest.mark.slow
def test_a_redraw_follows_each_new_epsilon(here):
    balls = []
    for epsilon in (0.01, 0.5):
        settings = {"redraw": str(tiny.recorded("cpu")), "epsilon": epsilon}
        tiny.run_workflow(here, settings, "upper_bounds")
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


@pytest.mark.slow
def test_the_papers_eleven_models_make_a_paper_of_six_pages_at_most(here):
    redraw(crowded(here / "eleven", PAPERS_MODELS))
    pages = [page.extract_text() for page in PdfReader("results/eleven-redrawn/paper.pdf").pages]
    length = next(n for n, text in enumerate(pages, 1) if "Appendix" in text.splitlines())
    assert length <= 6 and "on 11 models" in " ".join(pages[0].split())
    assert "References" in "".join(pages[:length])
    continued = [text for text in pages if text.startswith("model targets")]
    assert len(continued) > 2
    for text in continued:  # the first row names its model before its search
        assert re.search(r"^(pythia|qwen|llama|gemma)", re.split("grow|paper", text)[0], re.M)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["cramming", "support", "copying"])
def test_a_users_own_run_gets_a_short_report_of_its_stages_alone(here, stage):
    redraw(invented.run(here / "a", stages=[stage]))
    text = tiny.pdf_text("results/a-redrawn/paper.pdf")
    titles = {"cramming": "1 Reaches", "support": "1 Upper bounds", "copying": "1 Copying"}
    assert [name for name, title in titles.items() if title in text] == [stage]
    assert not any(word in text.lower() for word in ("claim", "published", "paper’s figure"))
    assert len(PdfReader("results/a-redrawn/paper.pdf").pages) <= 2


def test_no_panel_shows_a_single_point(here):
    folder = invented.run(here / "a", natural=(100,), random=(50,), searches=["grow"])
    assert [ax.get_ylabel() for ax in seqreach.load(folder).figures["figure2"].axes] == [
        "share reached"
    ] * 2


def test_the_headline_sets_each_search_beside_the_published_reach(here):
    folder = invented.run(here / "a", models=["real", "other"], searches=["paper", "grow"])
    figure = seqreach.load(folder).figures["headline"]
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == pytest.approx([100, 100, 88.9, 120, 120], rel=0.02)
    assert figure.legends[0].texts[-1].get_text().startswith("published")


def test_a_sweep_draws_n50_against_x_and_compared_panels_share_their_axes(here):
    steps = {"late": 143_000, "early": 1000, "middle": 16_000}
    look = {"x_label": "training step"}
    folder = invented.run(here / "a", models=list(steps), xs=steps, searches=["grow"], figures=look)
    figures = seqreach.load(folder).figures
    ax = figures["sweep"].axes[0]
    (line,) = (line for line in ax.lines if line.get_label() == "m = 1")
    assert list(line.get_xdata()) == [1000, 16_000, 143_000]
    assert list(line.get_ydata()) == pytest.approx([120, 140, 100], rel=0.02)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("training step", "log")
    for name in ("sweep", "capacity", "effort", "figure9"):
        drawn = [ax for ax in figures[name].axes if ax.has_data()]
        assert len(drawn) > 1 and len({ax.get_ylim() for ax in drawn}) == 1, name


def test_a_product_that_the_config_no_longer_has_is_removed_and_no_other_file(here):
    names = ["tables/stops.csv", "tables/paired.md", "figures/models/gone.png"]
    kept = ["tables/n50.csv", "figures/mine.png", "figures/models/mine.pdf"]
    for name in names + kept:
        formats.write_text(here / "a" / name, "")
    products.remove_unwanted(here / "a", description.read(invented.run(here / "b")))
    assert [name for name in names + kept if (here / "a" / name).exists()] == kept
