"""A check of a figure's rendered text."""

from itertools import combinations
from unittest import mock

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def find_layout_faults(figure):
    """Draw `figure`, and return the texts that are clipped or overlap a text or other axes."""
    boxes, draw_text = {}, Text.draw

    def record_text(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = text.get_window_extent(renderer).padded(-0.5)

    with mock.patch.object(Text, "draw", record_text):
        FigureCanvasAgg(figure).draw()
    faults = [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]
    for text, box in boxes.items():
        is_clipped = not all(figure.bbox.contains(*corner) for corner in box.get_points())
        if is_clipped or any(box.overlaps(ax.bbox) for ax in figure.axes if ax is not text.axes):
            faults.append((text,))
    return [[text.get_text() for text in fault] for fault in faults]
