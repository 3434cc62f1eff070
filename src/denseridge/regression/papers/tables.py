"""Tables 1 and 2 of He (2024), doi:10.1080/01621459.2023.2206082, with a tolerance per number.

The published numbers are used only for comparison.
"""

from importlib.resources import files

import pandas as pd

from denseridge.analysis.published.source import PublishedTable


def _read_values(filename: str) -> pd.DataFrame:
    with files("denseridge.regression.papers").joinpath("published", filename).open() as csv_file:
        return pd.read_csv(csv_file)


def _format_table1_findings(comparison: pd.DataFrame) -> list[str]:
    """Describe the losses of KS2011, FaSRR and FaDRR as defined, not of their inferred variants."""
    rows = comparison[(comparison["measure"] == "test_loss") & (comparison["tau2"] > 0)]
    if rows.duplicated(["n", "tau2", "estimator"]).any():  # The grid has an additional axis.
        return []
    losses = rows.pivot(index=["n", "tau2"], columns="estimator", values=["ours", "published"])

    def format_loss_ratio(label: str, baseline: str) -> str:
        computed_range, published_range = (
            "{:.2f} to {:.2f}".format(
                *(losses[source, label] / losses[source, baseline]).agg(["min", "max"])
            )
            for source in ("ours", "published")
        )
        return (
            f"- {label} has {computed_range} times the loss of {baseline} "
            f"(published: {published_range})."
        )

    pairs = [("KS2011", "PCR"), ("KS2011", "DRR"), ("FaSRR", "SRR"), ("FaDRR", "DRR")]
    available_labels = set(rows["estimator"])
    lines = [format_loss_ratio(*pair) for pair in pairs if set(pair) <= available_labels]
    heading = [
        "The article's conclusions on the LASSO and factor adjustment rest on inferred columns.",
        "The estimators as defined do this instead, in median testing loss where τ² > 0:",
    ]
    return [*heading, *lines] if lines else []


PUBLISHED_TABLES = {
    "table1": PublishedTable(
        title="Table 1 of He (2024)",
        key_columns=["n", "tau2", "estimator"],
        values=_read_values("table1.csv"),
        statistic="median",
        deviation_type="ratio",
        tolerance_note=(
            "Tolerance: 15% where τ² > 0 (20% for SRR's training loss) and 30% where τ² = 0."
        ),
        notes=["This independent reimplementation infers one constant: the loadings' scale, 10.8."],
        replications=5000,
        columns={
            "PCR": "PCR",
            "KS2011": "KS2011-inferred",
            "PCR-CV": "PCR-CV",
            "SRR": "SRR",
            "FaSRR": "FaSRR-inferred",
            "DRR": "DRR",
            "FaDRR": "FaDRR-inferred",
        },
        layout_notes=[
            "The inferred columns are not the author's code: we chose them among about a hundred "
            "readings by their fit."
        ],
        format_findings=_format_table1_findings,
    ),
    "table2": PublishedTable(
        title="Table 2 of He (2024)",
        key_columns=["q", "estimator"],
        values=_read_values("table2.csv"),
        statistic="mean",
        is_relative=True,
        min_replications=0,
        tolerance_note="Tolerance: 0.006 for AR, 0.02 for PCR and 0.045 for the others.",
        notes=[
            "This is an independent reimplementation, whose protocol is inferred from the article."
        ],
    ),
}
