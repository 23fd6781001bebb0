"""Runs the paper's experiments, and writes one report with its raw data."""

import argparse
import sys
from html import escape
from pathlib import Path
from typing import Any

import msgspec
import plotly.graph_objects as go

from experiments.benchmarks import report
from experiments.benchmarks.histories import SEED
from experiments.benchmarks.processes import CORES
from experiments.paper import alone, moving, scaling
from experiments.paper.findings import Finding, Setting
from gstar.cluster import runtime

EXPERIMENTS = {
    "deduplication": alone.deduplication,
    "sharing": alone.sharing,
    "scaling": scaling.speed_up_and_placement,
    "splitting": moving.splitting,
    "exchange": moving.exchange,
    "replication": moving.replication,
}
_STYLE = (
    "body{font:15px system-ui;max-width:1000px;margin:2em auto}table{border-collapse:collapse}"
    "td,th{padding:4px 10px;border-bottom:1px solid #ddd;text-align:right}"
)


def _cells(finding: Finding) -> list[list[str]]:
    def cell(value: Any) -> str:
        return (
            ""
            if value is None
            else f"{value:.3g}"
            if isinstance(value, float) and value < 1000
            else value
            if isinstance(value, str)
            else f"{value:,.0f}"
        )

    return [[cell(value) for value in row.values()] for row in finding.rows]


def _verdicts(finding: Finding) -> list[str]:
    return [
        f"{'Holds' if holds else 'Does not hold'} here: {claim}."
        for claim, holds in finding.claims.items()
    ]


def _section(finding: Finding, first: bool) -> str:
    x = [row[finding.x] for row in finding.rows]
    figure = go.Figure(layout={"template": "plotly_white", "height": 380})
    for name in finding.plotted:
        y = [row[name] for row in finding.rows]
        if isinstance(x[0], str):
            figure.add_bar(
                x=x, y=y, name=name, marker_pattern_shape="/" if "SIMULATED" in name else ""
            )
        else:
            figure.add_scatter(
                x=x, y=y, name=name, line_dash="dash" if "SIMULATED" in name else "solid"
            )
    figure.update_layout(xaxis_title=finding.x, yaxis_type="log", showlegend=True, margin={"t": 20})
    rows = [("th", list(finding.rows[0])), *(("td", row) for row in _cells(finding))]
    table = "".join(
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in rows
    )
    words = "".join(f"<p>{escape(text)}</p>" for text in (finding.method, *_verdicts(finding)))
    chart = figure.to_html(full_html=False, include_plotlyjs=first)
    return f"<h2>{finding.title}</h2>{words}<table>{table}</table>{chart}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m experiments.paper", description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=0.05, help="1 is the paper's 500 x 20,000 edges"
    )
    parser.add_argument("--only", nargs="+", choices=list(EXPERIMENTS), default=list(EXPERIMENTS))
    parser.add_argument("--ray-address", help="HOST:PORT of a Ray cluster that has gstar installed")
    parser.add_argument("--output", type=Path, default=Path("report"), help="a folder")
    options = parser.parse_args()
    findings = []
    with runtime.connected(options.ray_address):
        cores = int(runtime.ray().cluster_resources()["CPU"]) if options.ray_address else CORES
        setting = Setting(options.scale, cores, options.ray_address)
        for finding in (one for name in options.only for one in EXPERIMENTS[name](setting)):
            findings.append(finding)
            table = report.table("|".join(finding.rows[0]), _cells(finding))
            print(
                f"## {finding.title}",
                table,
                *_verdicts(finding),
                sep="\n\n",
                end="\n\n",
                flush=True,
            )
    facts = {**report.machine(), "cores used": cores, "scale": options.scale, "seed": SEED}
    about = escape("; ".join(f"{name}: {value}" for name, value in facts.items()))
    sections = "".join(_section(finding, not at) for at, finding in enumerate(findings))
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "raw.json").write_bytes(msgspec.json.encode({**facts, "findings": findings}))
    head = (
        f"<!doctype html><meta charset=utf-8><title>G* experiments</title><style>{_STYLE}</style>"
    )
    intro = (
        f"<h1>The G* experiments</h1><p>{about}. Figures are measured unless marked SIMULATED or "
        "paper.</p>"
    )
    (options.output / "index.html").write_text(head + intro + sections, "utf-8")
    print(f"The report is {options.output / 'index.html'}.", file=sys.stderr)


if __name__ == "__main__":
    main()
