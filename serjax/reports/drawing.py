"""Drawing charts as PDF and PNG."""

import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from serjax.studies.layout import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 1.2,
    # TrueType. Publishers refuse Type 3.
    "pdf.fonttype": 42,
}
# An 80 mm column, in inches.
_WIDTH, _DPI, _LONGEST_LABEL = 80 / 25.4, 200, 18


def render(chart: Chart, warning: str = "") -> dict[str, bytes]:
    """The contents of the chart's files, by suffix."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(dpi=_DPI, layout="constrained")
        _KINDS[chart.kind](figure, chart.data)
        if warning:
            figure.supxlabel(f"{figure.get_supxlabel()}\n{warning}".strip(), size=7, color="#B00020")
        files = {}
        for suffix, options in (
            ("png", {"pil_kwargs": {"compress_level": 3}}),
            ("pdf", {"metadata": {"CreationDate": None}}),
        ):
            figure.savefig(stream := io.BytesIO(), format=suffix, **options)  # type: ignore[arg-type]
            files[suffix] = stream.getvalue()
            figure.set_layout_engine("none")  # Laying out again would take as long as drawing.
    return files


def _short(labels: Any, longest: int = _LONGEST_LABEL) -> list[str]:
    plain = ["".join(letter if letter.isprintable() else "?" for letter in label) for label in labels]
    return [label if len(label) <= longest else f"{label[: longest - 1]}…" for label in plain]


def _room(labels: Any) -> float:
    """Inches for the longest label."""
    return 0.06 * max(map(len, _short(labels)))


def _panels(figure: "Figure", count: int, height: float, more: float = 0.0, **sharing: Any) -> Any:
    """One above the other, each this many inches high, and `more` for labels and the legend."""
    figure.set_size_inches(_WIDTH, count * height + more + 0.4)
    return figure.subplots(count, 1, squeeze=False, **sharing)[:, 0]


def _legend(figure: "Figure", handles: Any, labels: Any) -> None:
    labels = _short(labels, 44)
    across = max(1, min(len(labels), int(_WIDTH / (0.06 * max(map(len, labels)) + 0.3))))
    figure.legend(handles, labels, loc="outside upper center", ncols=across, borderpad=0)
    figure.set_figheight(figure.get_figheight() + 0.15 * -(-len(labels) // across))


def _bars(figure: "Figure", data: dict[str, Any]) -> None:
    labels, series = _short(data["labels"]), data["series"]
    slanted = _room(labels) * len(labels) > _WIDTH - 0.7
    (axes,) = _panels(figure, 1, 1.4, slanted * 0.7 * _room(labels))
    width, places = 0.8 / len(series), np.arange(len(labels))
    bars = [
        axes.bar(places - 0.4 + (at + 0.5) * width, values, width, color=c)
        for at, (values, c) in enumerate(zip(series.values(), _COLOURS))
    ]
    axes.set_xticks(places, labels, **({"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}))
    axes.set_ylabel(data["unit"])
    axes.locator_params("y", nbins=5)
    _legend(figure, bars, list(series)[: len(bars)])


def _confusions(figure: "Figure", data: dict[str, Any]) -> None:
    """Each shows the classes that it has, or answers."""
    used = {name: np.flatnonzero(np.any(m, axis=0) | np.any(m, axis=1)) for name, m in data["series"].items()}
    height = min(0.16 * max(map(len, used.values())), 2.4) + 0.3 + 0.7 * _room(data["labels"])
    panels = _panels(figure, len(used), height)
    for axes, (name, classes) in zip(panels, used.items()):
        matrix, labels = data["series"][name][np.ix_(classes, classes)], np.array(_short(data["labels"]))[classes]
        axes.pcolormesh(*[np.arange(len(labels) + 1) - 0.5] * 2, matrix, cmap="Blues", vmin=0, vmax=100)
        axes.set(title=_short([name], 34)[0], ylabel="true class", ylim=(len(labels) - 0.5, -0.5))
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(labels)), labels)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for (row, column), value in np.ndenumerate(matrix if len(labels) <= 10 else []):
            colour = "white" if value > 55 else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=7, color=colour, in_layout=False)
    panels[-1].set_xlabel("recognised as")


def _speakers(figure: "Figure", series: dict[str, dict[str, float]]) -> None:
    """A speaker's place follows the first series that has them."""
    recalls = {name: value for values in reversed(series.values()) for name, value in values.items()}
    order = sorted(recalls, key=recalls.__getitem__)
    named = len(order) <= 24
    (axes,) = _panels(figure, 1, 1.4, 0.1 + named * _room(order))
    dots = [
        axes.plot([values.get(name, np.nan) for name in order], marker, color=colour, markersize=3)[0]
        for values, colour, marker in zip(series.values(), _COLOURS, "ox^sv+")
    ]
    if named:
        axes.set_xticks(range(len(order)), _short(order), rotation=90, size=7)
    axes.set(xlabel="test speakers, from the hardest", ylabel="mean recall (%)", ylim=(-2, 102))
    _legend(figure, dots, list(series)[: len(dots)])


def _distributions(figure: "Figure", data: dict[str, Any]) -> None:
    views = data["percentiles"]
    panels = _panels(figure, len(views), 1.2, sharex=True)
    for axes, (view, speakers) in zip(panels, views.items()):
        # After CSHE the curves coincide, so each has its dots at other places.
        lines = [
            axes.plot(points, np.linspace(2, 98, len(points)), "o-", color=colour, ms=3, lw=1, markevery=(first, 5))[0]
            for first, (points, colour) in enumerate(zip(speakers.values(), _COLOURS))
        ]
        axes.set(title=view, ylabel="clips below (%)", yticks=[0, 50, 100], ylim=(0, 100))
    panels[-1].set_xlabel(f"{_short([data['feature']], 32)[0]} (z-score)")
    _legend(figure, lines, _short(speakers))


def _bands(figure: "Figure", data: dict[str, Any], series: dict[str, Any]) -> Any:
    """Each series is points of x, a value, and the least and the greatest of its band."""
    (axes,), lines = _panels(figure, 1, 1.5), []
    for points, colour in zip(series.values(), _COLOURS):
        x, value, low, high = np.transpose(points)
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(x, value, "o-", color=colour, markersize=3, linewidth=1)
    axes.set(xlabel=data["x"], ylabel=data["y"])
    _legend(figure, lines, list(series)[: len(lines)])
    return axes


def _curves(figure: "Figure", data: dict[str, Any]) -> None:
    series = {
        name: [(x, np.mean(seeds), min(seeds), max(seeds)) for x, seeds in enumerate(by_count, 1)]
        for name, by_count in data["series"].items()
    }
    _bands(figure, data, series).locator_params(integer=True, nbins=6)


def _growth(figure: "Figure", data: dict[str, Any]) -> None:
    axes, most = _bands(figure, data, data["series"]), max(points[-1][0] for points in data["series"].values())
    axes.set_xscale("log")
    axes.set_xticks(ticks := [2**power for power in range(most.bit_length())][1:], map(str, ticks))
    axes.minorticks_off()


def _ranking(figure: "Figure", data: dict[str, Any]) -> None:
    series = data["series"]
    panels = _panels(figure, len(series), 0.35 + 0.14 * max(map(len, series.values())), sharex=True)
    for axes, (name, groups) in zip(panels, series.items()):
        value, low, high = np.transpose(list(groups.values()))
        axes.barh(range(len(groups)), value, xerr=[value - low, high - value], color=_COLOURS[0], error_kw={"lw": 0.8})
        axes.set_yticks(range(len(groups)), _short(groups))
        axes.set(title=_short([name], 32)[0], ylim=(len(groups) - 0.4, -0.6))
    panels[-1].set_xlabel(data["x"])


def _scatter(figure: "Figure", data: dict[str, Any]) -> None:
    panels = _panels(figure, len(data["series"]), 2.1)
    for axes, (name, (x, y)) in zip(panels, data["series"].items()):
        shade = min(0.6, 8 / np.sqrt(len(x)))
        axes.plot(x, y, "o", color=_COLOURS[0], markersize=2, markeredgewidth=0, alpha=shade, rasterized=True)
        axes.axline((x.mean(), x.mean()), slope=1, color="#999999", linewidth=0.8, linestyle="--")
        tenth = np.unique(np.searchsorted(np.quantile(x, np.arange(1, 10) / 10), x), return_inverse=True)[1]
        axes.plot(*(np.bincount(tenth, v) / np.bincount(tenth) for v in (x, y)), "o-", color=_COLOURS[3], ms=3, lw=1)
        axes.set(title=_short([name], 40)[0], xlabel=data["x"], ylabel=data["y"])


def _strategies(figure: "Figure", data: dict[str, Any]) -> None:
    """The paper's Figure 1, with its markers."""
    tests, learners, points = _short(data["tests"], 12), _short(data["learners"], 10), data["points"]
    markers = {
        "single": ("x", "#555555", "single"),
        "avg": ("o", _COLOURS[0], "average"),
        "vote": ("^", _COLOURS[1], "vote"),
        "pool": ("D", _COLOURS[2], "pool"),
    }
    rows = len(learners) + 0.6
    panels = _panels(figure, len(points), 0.12 * rows * len(tests) + 0.35, 0.3)
    for axes, target in zip(panels, points):
        handles = []
        for strategy, (marker, colour, _) in markers.items():
            ua, test, learner = np.transpose(points[target][strategy])
            handles += axes.plot(ua, test * rows + learner, marker, color=colour, ms=4, mfc="none", mew=1)
        for test in range(0, len(tests), 2):
            axes.axhspan(test * rows - 0.8, (test + 1) * rows - 0.8, color="#F0F0F0", zorder=0, linewidth=0)
        axes.axvline(data["chance"][target], color="#999999", linewidth=0.8, linestyle="--", zorder=1)
        axes.set(title=target, ylim=(len(tests) * rows - 0.8, -0.8))
        places = [test * rows + learner for test in range(len(tests)) for learner in range(len(learners))]
        axes.set_yticks(places, [f"{test}  " * (not at) + name for test in tests for at, name in enumerate(learners)])
    panels[-1].set_xlabel(data["x"])
    _legend(figure, handles, [label for *_, label in markers.values()])
    figure.supxlabel(data["title"].replace(" (", "\n("), size=7, color="#555555")


_KINDS: dict[str, Any] = {
    "bars": _bars,
    "confusions": _confusions,
    "speakers": _speakers,
    "distributions": _distributions,
    "curves": _curves,
    "growth": _growth,
    "ranking": _ranking,
    "scatter": _scatter,
    "strategies": _strategies,
}
