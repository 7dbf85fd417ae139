"""Where a plotted tree's cards and labels go. Lengths are points at the base font size.

Positions are (across, along): the tree grows along, and siblings lie across from each other.
"""

from typing import Any, NamedTuple

import numpy as np

from flatcart.plot.canvas import mpl
from flatcart.plot.cards import Card
from flatcart.plot.layout import spread

TITLE_SIZE, EDGE_SIZE, DETAIL_SIZE = 10.0, 9.0, 8.0
LINE_SPACING = 1.25
PADDING = 4.0
LABEL_PADDING = 2.5
LABEL_CLEARANCE = 5.0  # between a label and its card
_GAP = 8.0
_CURVE = 30.0
_MARGIN = 7.0


class Sizes(NamedTuple):
    """Width and height of each card's parts."""

    titles: np.ndarray
    details: np.ndarray
    labels: np.ndarray

    @property
    def cards(self) -> np.ndarray:
        width = np.maximum(self.titles[:, 0], self.details[:, 0]) + 2.5 * PADDING
        return np.column_stack([width, self.titles[:, 1] + self.details[:, 1] + 2 * PADDING])


class Plan(NamedTuple):
    rotated: bool
    texts: list[Card]
    sizes: Sizes
    cards: np.ndarray  # centres
    card_sizes: np.ndarray
    labels: np.ndarray  # centres
    bends: np.ndarray  # for each card, where along the edge into it starts and ends its curve
    extent: np.ndarray

    def on_page(self, points: np.ndarray) -> np.ndarray:
        """(across, along) as (x, y), with y downwards; or the reverse."""
        return points[..., ::-1] if self.rotated else points


def measure(cards: list[Card], family: list[str], title_weight: str) -> Sizes:
    shaper = mpl().textpath.TextToPath()

    def sizes(texts: list[str], size: float, weight: str = "normal") -> np.ndarray:
        font = mpl().font_manager.FontProperties(family=family, size=size, weight=weight)
        lines = [text.split("\n") for text in texts]
        width: dict[str, Any] = {
            line: shaper.get_text_width_height_descent(line, font, ismath=False)[0]
            for line in set().union(*lines)
        }
        # Hinting widens small text a little.
        widths = [1.06 * max(width[line] for line in text) for text in lines]
        return np.column_stack([widths, [len(text) * size * LINE_SPACING for text in lines]])

    return Sizes(
        sizes([card.title for card in cards], TITLE_SIZE, title_weight),
        sizes([card.details for card in cards], DETAIL_SIZE),
        sizes([card.edge for card in cards], EDGE_SIZE) + 2 * LABEL_PADDING,
    )


def arrange(cards: list[Card], sizes: Sizes, rotated: bool, aspect: float | None = None) -> Plan:
    """Lay the cards out tightly or, given the page's width over height, spread towards that."""
    order = slice(None, None, -1 if rotated else 1)
    boxes, labels = sizes.cards[:, order], sizes.labels[:, order]
    depths = np.array([card.depth for card in cards])
    breadths = np.maximum(boxes[:, 0], labels[:, 0])
    across = spread([card.parent for card in cards], breadths.tolist(), _GAP)

    # Each level is a band for the curves, one for the labels and one for the cards.
    bands = np.zeros((depths.max() + 1, 3))
    np.maximum.at(bands[:, 1], depths, labels[:, 1] + LABEL_CLEARANCE)
    np.maximum.at(bands[:, 2], depths, boxes[:, 1])
    sideways = np.abs(across - across[[max(card.parent, 0) for card in cards]])
    np.maximum.at(bands[:, 0], depths, np.clip(sideways / 4, _CURVE * 0.7, _CURVE * 2))
    bands[1:3, 0] += _CURVE / 3  # the thickest streams need a wider turn
    bands[0, :2] = 0

    if aspect is not None and len(cards) > 1:
        wanted = 1 / aspect if rotated else aspect  # across over along
        breadth = (across + breadths / 2).max() - (across - breadths / 2).min()
        across = across * np.clip(wanted * bands.sum() / breadth, 1, 1.8) ** 0.9
        spare = breadth / wanted - bands.sum()
        bands[1:, 0] += np.clip(spare / (len(bands) - 1), 0, 2 * _CURVE)

    across = across - (across - breadths / 2).min() + _MARGIN
    ends = np.cumsum(bands).reshape(bands.shape)[depths] + _MARGIN
    curve_end, card_start = ends[:, 0], ends[:, 1]
    return Plan(
        rotated,
        cards,
        sizes,
        cards=np.column_stack([across, card_start + boxes[:, 1] / 2]),
        card_sizes=boxes,
        labels=np.column_stack([across, card_start - LABEL_CLEARANCE - labels[:, 1] / 2]),
        bends=np.column_stack([curve_end - bands[depths, 0], curve_end]),
        extent=np.array([(across + breadths / 2).max(), ends.max()]) + _MARGIN,
    )
