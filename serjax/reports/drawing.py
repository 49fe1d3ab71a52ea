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
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 3,
}
_WIDTH, _DPI, _LONGEST_LABEL = 7.0, 150, 24


def render(chart: Chart, synthetic: bool = False) -> dict[str, bytes]:
    """The contents of the chart's files, by suffix."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(dpi=_DPI)
        _KINDS[chart.kind](figure, chart.data)
        if synthetic:
            figure.text(0.995, 0.005, "SYNTHETIC DATA", ha="right", va="bottom", color="#B00020", weight="bold")
        files = {}
        for suffix, options in (
            ("png", {"pil_kwargs": {"compress_level": 3}}),
            ("pdf", {"metadata": {"CreationDate": None}}),
        ):
            figure.savefig(stream := io.BytesIO(), format=suffix, **options)  # type: ignore[arg-type]
            files[suffix] = stream.getvalue()
    return files


def _short(labels: Any) -> list[str]:
    plain = ["".join(letter if letter.isprintable() else "?" for letter in label) for label in labels]
    return [label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…" for label in plain]


def _room(labels: Any) -> float:
    """Inches for the longest label. Margins are set from this, as automatic layout would double the drawing time."""
    return 0.075 * max(map(len, _short(labels)))


def _panels(figure: "Figure", count: int, height: float, left: float, bottom: float, top: float = 0.35) -> Any:
    figure.set_size_inches(_WIDTH, height + bottom + top)
    total = height + bottom + top
    margins = {"left": left / _WIDTH, "right": 0.98, "bottom": bottom / total, "top": 1 - top / total, "wspace": 0.1}
    return figure.subplots(1, count, squeeze=False, gridspec_kw=margins)[0]


def _legend(axes: Any, handles: Any, labels: Any) -> None:
    axes.figure.legend(handles, labels, loc="upper center", ncols=min(len(handles), 4), borderaxespad=0.2)


def _bars(figure: "Figure", data: dict[str, Any]) -> None:
    labels, series = _short(data["labels"]), data["series"]
    slanted = _room(labels) * len(labels) > 6
    (axes,) = _panels(figure, 1, 2.2, 0.7, 0.35 + slanted * 0.7 * _room(labels))
    width, places = 0.8 / len(series), np.arange(len(labels))
    bars = [
        axes.bar(places - 0.4 + (at + 0.5) * width, values, width, color=c)
        for at, (values, c) in enumerate(zip(series.values(), _COLOURS))
    ]
    axes.set_xticks(places, labels, **({"rotation": 40, "ha": "right"} if slanted else {}))
    axes.set_ylabel(data["unit"])
    axes.locator_params("y", nbins=5)
    _legend(axes, bars, list(series))


def _confusions(figure: "Figure", data: dict[str, Any]) -> None:
    labels, series = _short(data["labels"]), data["series"]
    left = 0.55 + _room(labels)
    side = min((_WIDTH - left) / (1.1 * len(series)), 1.0 + 0.3 * len(labels))
    for at, (axes, (name, matrix)) in enumerate(
        zip(_panels(figure, len(series), side, left, 0.45 + 0.72 * _room(labels)), series.items())
    ):
        axes.pcolormesh(*[np.arange(len(labels) + 1) - 0.5] * 2, matrix, cmap="Blues", vmin=0, vmax=100)
        axes.set(title=name, xlabel="recognised as", ylabel="" if at else "true class", ylim=(len(labels) - 0.5, -0.5))
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(*(([],) if at else (range(len(labels)), labels)))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for (row, column), value in np.ndenumerate(matrix if len(labels) <= 10 else []):
            axes.text(
                column,
                row,
                f"{value:.0f}",
                ha="center",
                va="center",
                size=7.5,
                color="white" if value > 55 else "black",
            )


def _speakers(figure: "Figure", series: dict[str, dict[str, float]]) -> None:
    last = series[next(reversed(series))]
    order = sorted(last, key=last.__getitem__)
    named = len(order) <= 45
    (axes,) = _panels(figure, 1, 2.2, 0.7, 0.45 + named * 0.8 * _room(order))
    dots = [
        axes.plot([values.get(name, np.nan) for name in order], marker, color=colour, markersize=4)[0]
        for values, colour, marker in zip(series.values(), _COLOURS, "xos^")
    ]
    if named:
        axes.set_xticks(range(len(order)), _short(order), rotation=90, size=7)
    axes.set(xlabel="test speakers, from the hardest", ylabel="mean recall (%)", ylim=(-2, 102))
    _legend(axes, dots, list(series))


def _distributions(figure: "Figure", data: dict[str, Any]) -> None:
    views = data["percentiles"]
    values = np.concatenate([points for speakers in views.values() for points in speakers.values()])
    for at, (axes, (view, speakers)) in enumerate(zip(_panels(figure, len(views), 2.0, 0.7, 0.5, 0.6), views.items())):
        # After CSHE the curves coincide, so each has its dots at other places.
        lines = [
            axes.plot(points, np.linspace(2, 98, len(points)), "o-", color=colour, ms=4, lw=1, markevery=(first, 5))[0]
            for first, (points, colour) in enumerate(zip(speakers.values(), _COLOURS))
        ]
        axes.set(title=view, xlabel=f"{data['feature'][:40]} (z-score)")
        axes.set(
            xlim=(values.min() - 0.1, values.max() + 0.1),
            ylabel="" if at else "speaker's clips below (%)",
            yticks=[] if at else [0, 50, 100],
            ylim=(0, 100),
        )
    figure.legend(lines, _short(speakers), loc="upper center", ncols=5, borderaxespad=0.2)


def _curves(figure: "Figure", data: dict[str, Any]) -> None:
    series = data["series"]
    (axes,) = _panels(figure, 1, 2.2, 0.7, 0.5)
    lines = []
    for by_count, colour in zip(series.values(), _COLOURS):
        counts = np.arange(1, len(by_count) + 1)
        axes.fill_between(
            counts, np.min(by_count, axis=1), np.max(by_count, axis=1), color=colour, alpha=0.15, linewidth=0
        )
        lines += axes.plot(counts, np.mean(by_count, axis=1), "o-", color=colour, markersize=4)
    axes.set(xlabel=data["x"], ylabel=data["y"])
    axes.locator_params(integer=True, nbins=8)
    _legend(axes, lines, _short(series))


def _strategies(figure: "Figure", data: dict[str, Any]) -> None:
    """The paper's Figure 1, with its markers."""
    tests, learners, points = _short(data["tests"]), _short(data["learners"]), data["points"]
    markers = {
        "single": ("x", "#555555", "single corpus"),
        "avg": ("o", _COLOURS[0], "their average"),
        "vote": ("^", _COLOURS[1], "vote"),
        "pool": ("D", _COLOURS[2], "pool"),
    }
    rows = len(learners) + 0.6
    left = 0.4 + _room(tests) + _room(learners)
    for at, (axes, target) in enumerate(
        zip(_panels(figure, len(points), 0.2 * rows * len(tests), left, 0.75, 0.6), points)
    ):
        handles = []
        for strategy, (marker, colour, _) in markers.items():
            ua, test, learner = np.transpose(points[target][strategy])
            handles += axes.plot(
                ua,
                test * rows + learner,
                marker,
                color=colour,
                markersize=5.5,
                markerfacecolor="none",
                markeredgewidth=1.3,
            )
        for test in range(0, len(tests), 2):
            axes.axhspan(test * rows - 0.8, (test + 1) * rows - 0.8, color="#F0F0F0", zorder=0, linewidth=0)
        axes.axvline(50, color="#999999", linewidth=0.8, linestyle="--", zorder=1)
        axes.set(title=target, xlabel="UA (%)", ylim=(len(tests) * rows - 0.8, -0.8), yticks=[])
        if at == 0:
            axes.set_yticks(
                [test * rows + k for test in range(len(tests)) for k in range(len(learners))], learners * len(tests)
            )
            for test, name in enumerate(tests):
                place = (0.01, test * rows + (len(learners) - 1) / 2)
                axes.annotate(name, place, xycoords=("figure fraction", "data"), va="center", weight="bold")
    _legend(axes, handles, [label for *_, label in markers.values()])
    figure.text(0.01, 0.015, data["title"], size=8, color="#555555")


_KINDS: dict[str, Any] = {
    "bars": _bars,
    "confusions": _confusions,
    "speakers": _speakers,
    "distributions": _distributions,
    "curves": _curves,
    "strategies": _strategies,
}
