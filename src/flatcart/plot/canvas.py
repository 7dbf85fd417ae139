"""What all the plots share: their axes, their look, and text that stays text."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from flatcart._optional import needs_extra
from flatcart.export.colours import LINE, MUTED

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def mpl() -> Any:
    """matplotlib, with the modules that the plots use."""
    with needs_extra("plot"):
        import matplotlib.collections
        import matplotlib.colors
        import matplotlib.font_manager
        import matplotlib.lines
        import matplotlib.textpath
        import matplotlib.ticker
    return matplotlib


def get_axes(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    """`ax`, or the blank axes or figure that the caller has just made, or a new figure."""
    if ax is not None:
        return ax
    with needs_extra("plot"):
        from matplotlib import pyplot
    if pyplot.get_fignums() and not pyplot.gca().has_data():
        return pyplot.gca()
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def lighten_frame(ax: "Axes") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(LINE)
    ax.tick_params(which="both", color=LINE, labelcolor=MUTED)
    ax.set_axisbelow(True)


def literal(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties under which `texts` are drawn as written, `$` and Chinese included."""
    families = tuple(mpl().font_manager.FontProperties().get_family())
    unusual = frozenset(character for character in "".join(texts) if character > "~")
    return {"parse_math": False, "usetex": False, "family": _covering(families, unusual)}


def add_legend(ax: "Axes", handles: list[Any], names: list[str], title: str, **options: Any) -> Any:
    # Labels are set afterwards, since `legend` hides any that starts with an underscore.
    legend = ax.legend(handles, ["."] * len(names), title=title, edgecolor="none", **options)
    properties = literal([title, *names])
    legend.get_title().set(**properties)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **properties)
    return legend


def shortened(text: str, most: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"


@lru_cache(maxsize=32)
def _covering(families: tuple[str, ...], characters: frozenset[str]) -> list[str]:
    """`families`, then installed fonts for the characters that they lack."""
    fonts = mpl().font_manager

    def lacking(path: str, wanted: Iterable[str]) -> set[str]:
        font = fonts.get_font(path)
        return {character for character in wanted if not font.get_char_index(ord(character))}

    chosen = list(families)
    absent = lacking(fonts.findfont(fonts.FontProperties(family=chosen)), characters)
    for entry in fonts.fontManager.ttflist:
        if not absent:
            break
        if entry.style == "normal" and not entry.name.startswith("Last Resort"):
            try:
                still_absent = lacking(entry.fname, absent)
            except OSError:  # removed since matplotlib listed it
                continue
            if still_absent != absent:
                chosen.append(entry.name)
                absent = still_absent
    return chosen
