"""Print the Table 1 numbers of docs/replication.md.

denseridge run experiment=table1 extra=mlr output=DIR
python experiments/replication_tables.py DIR
"""

import sys

import numpy as np
import pandas as pd

import denseridge as dr
from denseridge.regression.papers.tables import PUBLISHED_TABLES


def format_markdown_table(title: str, table: pd.DataFrame) -> str:
    table = table.reset_index().rename(columns={"tau2": "τ²"})
    rows = [list(table.columns), ["--:"] * table.shape[1], *table.to_numpy(dtype=object)]
    cells = (
        (f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows
    )
    return f"{title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in cells)


def main(study_directory: str) -> None:
    cube = dr.load(study_directory)
    comparison = cube.dr.published()
    comparison["text"] = [format_comparison(row) for row in comparison.itertuples()]
    columns = PUBLISHED_TABLES["table1"].columns
    by_estimator = comparison.groupby("estimator", sort=False)
    verdicts = {
        "Computed ÷ published": by_estimator["ratio"].agg(lambda r: f"{r.min():.2f}–{r.max():.2f}"),
        "In tolerance, of 36": by_estimator["verdict"].agg(lambda v: (v == "agrees").sum()),
    }
    print(format_markdown_table("Verdicts", pd.DataFrame(verdicts)))
    for measure, rows in comparison.groupby("measure"):
        table = rows.pivot(index=["n", "tau2"], columns="estimator", values="text")
        print(format_markdown_table(str(measure), table[list(columns.values())]))
    defined = comparison[comparison["estimator"].isin(set(columns) - set(columns.values()))]
    defined = defined.assign(text=[format_with_error(row) for row in defined.itertuples()])
    table = defined.pivot(index=["n", "tau2"], columns=["measure", "estimator"], values="text")
    table.columns = [f"{label}, {measure.split('_')[0]}" for measure, label in table.columns]
    print(format_markdown_table("As defined", table))
    print(*PUBLISHED_TABLES["table1"].format_findings(comparison), "", sep="\n")
    for label, baseline in [("DRR", "SRR"), ("MLR", "DRR")]:
        ratio = cube.dr.ratio(baseline).sel(estimator=label).to_dataframe()
        change, se = 100 * (ratio.value - 1), 100 * ratio.se
        marks = np.where(abs(change) > 1.96 * se, "**", "")
        text = [f"{m}{c:+.2f}{m} ± {s:.2f}" for m, c, s in zip(marks, change, se, strict=True)]
        table = (
            ratio.assign(text=text).reset_index().pivot(index="n", columns="tau2", values="text")
        )
        print(format_markdown_table(f"{label} against {baseline}", table))


def format_with_error(row) -> str:
    return f"{row.ours:.3f} ± {row.se:.3f}" if row.se < 0.02 else f"{row.ours:.2f} ± {row.se:.2f}"


def format_comparison(row) -> str:
    return (
        f"{format_with_error(row)} ({row.published:.2f}){'' if row.verdict == 'agrees' else ' ✗'}"
    )


if __name__ == "__main__":
    main(sys.argv[1])
