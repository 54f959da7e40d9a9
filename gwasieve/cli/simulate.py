"""`gwasieve simulate` and `gwasieve demo`."""

import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gwasieve.cli.progress import progress_display
from gwasieve.cli.scan import scan_and_report


def simulate(
    samples: Annotated[int, Option(help="People.")],
    markers: Annotated[int, Option(help="Unlinked markers, with allele frequencies from 0.003 to 0.5.")],
    diagnoses: Annotated[int, Option(help="Diagnoses, with prevalences from 0.05% to 10% if the cohort allows.")],
    out: Annotated[str, Option(help="Writes PREFIX.bed, .bim, .fam, .pheno.tsv and .truth.tsv.", metavar="PREFIX")],
    associations: Annotated[int | None, Option(help="Cells to plant. By default 1 for 100 markers, up to 500.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same files.")] = 0,
    min_prevalence: Annotated[float | None, Option(help="Of the rarest diagnosis.")] = None,
    max_prevalence: Annotated[float | None, Option(help="Of the commonest diagnosis.")] = None,
    missing_rate: Annotated[float, Option(help="The chance that a genotype is missing.")] = 0.005,
    control_groups: Annotated[int, Option(help="Groups of diagnoses that share their controls, as phecodes do.")] = 0,
    exclusion_rate: Annotated[float, Option(help="The mean share of people that a control group leaves out.")] = 0.14,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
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
    out: Annotated[Path, Option(help="The folder for the cohort and its results.", metavar="DIR")] = Path(
        "gwasieve-demo"
    ),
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
