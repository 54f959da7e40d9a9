"""The methods paragraph: every sentence follows from the scan's record."""

from gwasieve.report.wording import (
    PROCEDURES,
    Record,
    adjustment_text,
    counted,
    covariates,
    joined,
    median_inflation,
    most_people,
)

_FILTERS = {
    "min_mac": (0, "markers with a minor allele count under {:,}"),
    "min_maf": (0, "markers with a minor allele frequency under {:g}"),
    "max_missing": (1, "markers with a missing rate over {:g}"),
    "min_cases": (0, "diagnoses with fewer than {:,} cases"),
}
_SOURCES = {"bh": " (Benjamini and Hochberg 1995)", "by": " (Benjamini and Yekutieli 2001)", "bonferroni": ""}


def methods_paragraph(run: Record, diagnoses: list[Record]) -> str:
    sentences = [*_inputs(run, most_people(diagnoses)), *_test(run), *_selection(run), *_loci(run)]
    if inflation := median_inflation(diagnoses):
        over = " (median over diagnoses)" * (len(diagnoses) > 1)
        sentences.append(
            f"Genomic inflation of the score statistic was {inflation:.2f}{over}, and was not corrected for."
        )
    return " ".join(sentences)


def _inputs(run: Record, people: int) -> list[str]:
    options, skipped = run["options"], run["skipped"]
    markers, diagnoses = (
        run["markers"] - sum(skipped["markers"].values()),
        counted(run["diagnoses"], "diagnosis", "diagnoses"),
    )
    data = f"genotypes of up to {people:,} people" if run["input_kind"] == "genotypes" else "tables of counts"
    sentences = [
        f"We used gwasieve {run['versions']['gwasieve']} to screen {counted(markers, 'marker')} against {diagnoses}, "
        f"from {data}; {counted(run['cells_tested'], 'marker–diagnosis pair')} could be tested."
    ]
    if filters := [text.format(options[name]) for name, (off, text) in _FILTERS.items() if options[name] != off]:
        sentences.append(f"We left out {joined(filters)}.")
    if run["input_kind"] == "genotypes":
        sentences.append("People with a missing genotype or diagnosis were left out of that pair alone.")
    return sentences


def _test(run: Record) -> list[str]:
    options, model, adjustment = run["options"], run["model"], run["adjustment"]
    scored = f"under the {model} model" if model else "as a 2×2 table"
    is_adjusted = bool(covariates(run) or adjustment.get("strata"))
    if adjustment.get("saddlepoint"):
        screened = "Each pair" if options["exhaustive"] else "Each pair that passed a score screen"
        test = (
            f"A logistic null model was fitted for each diagnosis, {adjustment_text(run)}. {screened} was tested "
            f"{scored} by the double saddlepoint approximation to the conditional test (Skovgaard 1987)"
        )
    else:
        name = "conditional" if is_adjusted else "trend" if model == "additive" else "hypergeometric"
        test = f"Each pair was tested {scored} by the exact {name} test, {adjustment_text(run)}"
    if model != "additive" and not is_adjusted:
        factor = "with Beta({:g}, {:g}) priors".format(*options["prior"] or (1, 1))
    else:
        factor = "taken against the null distribution of that test"
    return [
        f"{test}; p-values are twice the smaller tail.",
        f"Pairs were ranked by the Bayes factor of Press (2005), {factor}.",
    ]


def _selection(run: Record) -> list[str]:
    options = run["options"]
    procedure, level = options["procedure"], f"{options['level'] * 100:g}%"
    rate = "family-wise error rate" if procedure == "bonferroni" else "false discovery rate"
    among = (
        "the lead markers of loci, counting every pair tested (Brzyski et al. 2017)"
        if options["by_locus"]
        else "all pairs"
    )
    rule = f"The {PROCEDURES[procedure]} procedure{_SOURCES[procedure]} was applied to {among}, at a {rate} of {level}"
    if not run["discoveries"]:
        return [f"{rule}, and selected none."]
    whose = "the lead markers'" if options["by_locus"] else "their"
    return [
        f"{rule}, and selected {counted(run['discoveries'], 'pair')}, with p ≤ {run['p_threshold']:.3g}.",
        f"Odds ratios are conditional estimates. Intervals invert the test at level 1 − {run['p_threshold']:.3g}, "
        f"which holds {whose} false coverage rate at {level} (Benjamini and Yekutieli 2005).",
    ]


def _loci(run: Record) -> list[str]:
    options = run["options"]
    if not run["discoveries"]:
        return []
    linked = run["input_kind"] == "genotypes" and options["locus_r2"]
    rule = f"less than {options['locus_kb']:,g} kb from a lead marker" + (
        f" and with r² ≥ {linked:g}" if linked else ""
    )
    loci = counted(run["loci"], "locus", "loci")
    return [
        f"Taking each diagnosis's selected markers in order of p-value, those {rule} joined its locus, and any "
        f"without a position stood alone, which gave {loci}."
    ]
