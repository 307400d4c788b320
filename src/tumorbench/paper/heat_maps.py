"""A model's best, median and worst heat maps, for print."""

import io
import warnings

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from tumorbench.maps.overlay import overlay
from tumorbench.paper.figures import PAGE
from tumorbench.report.sheet import picture
from tumorbench.store.store import Store

DPI, SIDE = 300, 310  # six pictures of this many pixels fill the width, beside the colour bar
WIDTH = round(PAGE / 25.4 * DPI)
LEFT, LINE = 70, 60  # in pixels, for a class's name and for a line of text


@rc_context({"text.parse_math": False, "font.size": 7})
def heat_map_panel(store: Store, cases: pd.DataFrame) -> bytes:
    """A PNG with a row for each tumour class, and each case without and with its map."""
    store = store.showing(cases["row"].to_numpy(), cases["slice"].to_numpy())
    height = cases["label"].nunique() * (SIDE + LINE) + 10
    figure = Figure((WIDTH / DPI, height / DPI), dpi=DPI)
    for place, (label, own) in enumerate(cases.groupby("label")):
        bottom = height - (place + 1) * (SIDE + LINE)
        figure.text(0.004, (bottom + SIDE / 2) / height, store.classes[label], rotation=90, va="center")
        for column, case in enumerate(own.itertuples()):
            left, mask = LEFT + column * (2 * SIDE + 12), store.masks(case.row)
            pair = [picture(store.squares(case.row), heat, mask, SIDE) for heat in (None, case.chosen)]
            figure.figimage(np.hstack(pair), left, bottom)
            dice = "" if np.isnan(case.dice) else f", Dice {case.dice:.2f}"
            figure.text(left / WIDTH, (bottom + SIDE + 14) / height, f"{case.kind.capitalize()}{dice}")
    bar = figure.add_axes((0.925, 0.1, 0.014, 0.8 - LINE / height))
    ramp = np.linspace(0, 1, 256)[:, None]
    bar.imshow(
        overlay(np.full(ramp.shape, 100, np.uint8), ramp), extent=(0, 1, 0, 1), origin="lower", aspect="auto"
    )
    bar.set(xticks=[], yticks=[0, 0.5, 1], ylabel="Share of the map's peak")
    bar.yaxis.set(ticks_position="right", label_position="right")
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(content := io.BytesIO(), format="png", pil_kwargs={"compress_level": 1})
    return content.getvalue()
