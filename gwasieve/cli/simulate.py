"""`gwasieve simulate` and `gwasieve demo`."""

import csv
from pathlib import Path
from typing import Annotated, Any

from gwasieve.cli.panels import in_panel
from gwasieve.cli.progress import progress_display
from gwasieve.cli.scan import scan_and_report

_size, _model, _output = map(in_panel, ("Size", "Cohort", "Output"))


def simulate(
    samples: Annotated[int, _size("People.")],
    markers: Annotated[int, _size("Unlinked markers, with allele frequencies from 0.003 to 0.5.")],
    diagnoses: Annotated[int, _size("Diagnoses, with prevalences from 0.05% to 10% if the cohort allows.")],
    out: Annotated[
        str, _output("Writes PREFIX.bed, .bim, .fam, .pheno.tsv, .covariates.tsv and .truth.tsv.", metavar="PREFIX")
    ],
    associations: Annotated[int | None, _model("Cells to plant. By default 1 for 100 markers, up to 500.")] = None,
    ancestries: Annotated[int, _model("Groups that differ in allele frequencies and prevalences.")] = 1,
    min_prevalence: Annotated[float | None, _model("Of the rarest diagnosis.")] = None,
    max_prevalence: Annotated[float | None, _model("Of the commonest diagnosis.")] = None,
    missing_rate: Annotated[float, _model("The chance that a genotype is missing.")] = 0.005,
    control_groups: Annotated[int, _model("Groups of diagnoses that share their controls, as phecodes do.")] = 0,
    exclusion_rate: Annotated[float, _model("The mean share of people that a control group leaves out.")] = 0.14,
    seed: Annotated[int, _output("The same seed gives the same files.")] = 0,
    overwrite: Annotated[bool, _output("Replace files that exist.", "--overwrite")] = False,
) -> None:
    """Write a simulated cohort with known associations.

    Example: gwasieve simulate --samples 10000 --markers 50000 --diagnoses 100 --out cohort
    """
    print("\n".join(["Files:", *(f"  {path}" for path in _simulate(**locals()).paths)]))


def _simulate(markers: int, **options: Any) -> Any:
    import gwasieve

    done = 0
    with progress_display("markers") as report:

        def advance(written: int) -> None:
            nonlocal done
            if not done:
                report("simulating", 0, markers)
            done += written
            report("simulating", done, markers)

        return gwasieve.simulate(markers=markers, progress=advance, **options)


def demo(
    out: Annotated[Path, _output("The folder for the cohort and its results.", metavar="DIR")] = Path("gwasieve-demo"),
) -> None:
    """Simulate a cohort, scan it, and show the ranked hits.

    Example: gwasieve demo --out first-look
    """
    from gwasieve.simulation import SimulatedCohort

    prefix = out / "cohort" / "demo"
    cohort = SimulatedCohort.at(prefix)
    if not cohort.genotypes.exists():
        _simulate(out=prefix, samples=10_000, markers=20_000, diagnoses=100, associations=50)
    results = scan_and_report([str(cohort.genotypes)], phenotypes=cohort.phenotypes, unadjusted=True, out=out)
    with cohort.truth.open() as file:
        planted = {(row["marker"], row["diagnosis"]) for row in csv.DictReader(file, delimiter="\t")}
    found = {(row["marker"], row["diagnosis"]) for row in results.to_arrow().to_pylist() if row["discovery"]}
    true, false = len(found & planted), len(found - planted)
    print(f"\nThe scan found {true} of the {len(planted)} planted associations, and {false} false ones.")
