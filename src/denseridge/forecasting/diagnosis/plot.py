"""The figure of a `Diagnosis`."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from denseridge.analysis.escape import sanitize_text
from denseridge.forecasting.diagnosis.sparsity_test import Comparison

if TYPE_CHECKING:
    from denseridge.forecasting.diagnosis.result import Diagnosis

_DENSE_COLOR, _SPARSE_COLOR = "#332288", "#CC79A7"


def plot_diagnosis(diagnosis: "Diagnosis") -> Figure:
    heights = [1] if diagnosis.comparison is None else [1, 3]
    figure = Figure(figsize=(7, 1.3 + sum(heights)), layout="constrained")
    figure.suptitle(textwrap.fill(sanitize_text(diagnosis.headline), 75), parse_math=False)
    axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _plot_strength(axes[0], diagnosis)
    if diagnosis.comparison is not None:
        _plot_sparsity(axes[1], diagnosis, diagnosis.comparison)
    for ax in axes:
        ax.set_yticks([])
        ax.spines[["left", "right", "top"]].set_visible(False)
    return figure


def _plot_strength(axes: Axes, diagnosis: "Diagnosis") -> None:
    lower, upper = diagnosis.interval
    x_max = 1.1 * max(upper or 2 * diagnosis.signal_to_noise, diagnosis.detectable or 0, 0.1)
    label = f"{diagnosis.level:.0%} interval"
    axes.hlines(0, lower, x_max if upper is None else upper, color="black", label=label)
    axes.plot(diagnosis.signal_to_noise, 0, "o", color="black", clip_on=False, label="estimate")
    axes.axvspan(0, diagnosis.detectable or x_max, color="0.9", zorder=0, label="often missed")
    axes.set(xlim=(0, x_max), ylim=(-1, 2.5))
    axes.set_xlabel(f"signal-to-noise ratio beyond the factors (p = {diagnosis.p_value:.2g})")
    axes.legend(loc="upper right", ncols=3, frameon=False, fontsize="small")


def _plot_sparsity(axes: Axes, diagnosis: "Diagnosis", comparison: Comparison) -> None:
    dense_percent, sparse_percent = 100 * np.expm1([comparison.dense, comparison.sparse])
    bins = np.histogram_bin_edges([dense_percent, sparse_percent], 40).tolist()
    sparse_label = f"planted, {diagnosis.sparse_terms} term(s)"
    axes.hist(
        sparse_percent, bins, histtype="step", color=_SPARSE_COLOR, hatch="////", label=sparse_label
    )
    axes.hist(
        dense_percent,
        bins,
        histtype="stepfilled",
        color=_DENSE_COLOR,
        alpha=0.45,
        label="planted, dense",
    )
    axes.axvline(100 * np.expm1(comparison.observed), color="black", ymax=0.85, label="observed")
    axes.margins(y=0.2)
    axes.set_xlabel("the LASSO's cross-validated error less ridge's, in percent of ridge's")
    axes.legend(loc="upper right", ncols=3, frameon=False, fontsize="small")
