"""What the terminal shows when a scan ends. Plain text, so that it reads the same in a job's log."""

import math
from typing import Any

from gwasieve.results import Results

_TOP_ROWS = 10
_DIAGNOSES_LISTED = 5
_HIGH_INFLATION = 1.2
_PROCEDURES = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli", "bonferroni": "Bonferroni"}


def print_summary(results: Results) -> None:
    run, diagnoses = results.run, results.diagnoses().to_pylist()
    lines = [*_cohort_lines(run, diagnoses), *_skipped_lines(run["skipped"]), ""]
    model, options = run["model"], run["options"]
    lines.append(f"Cells tested: {results.cells_tested:,} ({f'{model} model' if model else '2×2 tables'}, unadjusted)")
    rule = f"{_PROCEDURES[options['procedure']]} at {options['level']:g}"
    threshold = f": p up to {run['p_threshold']:.3g}" if results.discoveries else ""
    lines.append(f"Discoveries: {results.discoveries:,} ({rule}{threshold})")
    if rows := results.to_arrow(_TOP_ROWS).to_pylist():
        lines += ["", *_aligned([list(_HEADINGS), *map(_row_texts, rows)])]
    lines += ["", f"Done in {run['seconds']['total']:.1f} s on {run['device']['kind']}. Files:"]
    lines += [f"  {results.path / name}" for name in (*run["files"], "run.json")]
    print("\n".join(lines))


def _cohort_lines(run: dict[str, Any], diagnoses: list[dict[str, Any]]) -> list[str]:
    lines = [f"Markers: {run['markers']:,}", f"Diagnoses: {len(diagnoses):,}"]
    if "samples" in run:
        lines.insert(0, f"Samples: {run['samples']:,} genotyped, {run['samples_matched']:,} matched to diagnoses")
    groups = [(_printable(row["diagnosis"]), [row]) for row in diagnoses]
    for name, rows in groups if len(groups) <= _DIAGNOSES_LISTED else [("each", diagnoses)]:
        cases, controls = (_range([row[group] for row in rows], ",") for group in ("cases", "controls"))
        inflations = [row["inflation"] for row in rows if row["inflation"] is not None]
        inflation = f", inflation {_range(inflations, '.2f')}" if inflations else ""
        lines.append(f"  {name}: {cases} cases, {controls} controls{inflation}")
    steady = sorted(row["inflation"] for row in diagnoses if row["inflation"] is not None and row["cells"] >= 2000)
    if steady and steady[len(steady) // 2] > _HIGH_INFLATION:
        lines.append("  Inflation this far above 1 suggests that ancestry or relatedness is giving false discoveries.")
    return lines


def _skipped_lines(skipped: dict[str, dict[str, int]]) -> list[str]:
    return [
        f"Skipped {kind}: {count:,} ({why})"
        for kind, reasons in skipped.items()
        for why, count in reasons.items()
        if count
    ]


def _range(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


_HEADINGS = ("rank", "marker", "diagnosis", "log10 BF", "p", "odds ratio", "FCR interval")


def _row_texts(row: dict[str, Any]) -> list[str]:
    allele = f" {row['effect_allele']:.8}" if row["effect_allele"] else ""
    return [
        str(row["rank"]),
        _printable(row["marker"] + allele),
        _printable(row["diagnosis"]),
        f"{row['log10_bf']:.2f}",
        _p_text(row["neg_log10_p"]),
        f"{row['odds_ratio']:.3g}",
        f"{row['fcr_lower']:.3g} to {row['fcr_upper']:.3g}" if row["discovery"] else "not a discovery",
    ]


def _p_text(neg_log10_p: float) -> str:
    """From the logarithm, since a strong p-value is below the smallest float."""
    if neg_log10_p < 3:
        return f"{10**-neg_log10_p:.2g}"
    exponent = math.ceil(neg_log10_p)
    digits, carry = f"{10 ** (exponent - neg_log10_p):.1e}".split("e")
    return f"{digits}e-{exponent - int(carry)}"


def _printable(name: str) -> str:
    """Names come from users' files, and must not act on the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "><<>>><"
    return [
        "  ".join(f"{text:{side}{width}}" for text, side, width in zip(row, sides, widths, strict=True)).rstrip()
        for row in rows
    ]
