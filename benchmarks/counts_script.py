"""The counts workload's peers: `python -m benchmarks.counts_script COUNTS.parquet read|screen`."""

import sys

import numpy as np
import pyarrow.parquet as pq

COLUMNS = ["case_count", "case_total", "control_count", "control_total"]
LEVEL = 0.05


def read(path: str) -> int:
    return pq.read_table(path, columns=COLUMNS).num_rows


def screen(path: str) -> int:
    """What a careful SciPy user would write: Bayes factors, chi-square tests and BH. Returns the discoveries."""
    from scipy.special import erfc

    from benchmarks.kernel import scipy_log_bayes_factor

    tested, factors, p_values = 0, [], []
    for batch in pq.ParquetFile(path).iter_batches(columns=COLUMNS):
        columns = [batch[name].to_numpy().astype(np.float64) for name in COLUMNS]
        case_count, case_total, control_count, control_total = columns
        count, total = case_count + control_count, case_total + control_total
        margins = case_total * control_total * count * (total - count)
        with np.errstate(invalid="ignore"):
            chi_square = total * (case_count * control_total - control_count * case_total) ** 2 / margins
        p_value = erfc(np.sqrt(chi_square / 2))  # the same as chi2.sf with one degree of freedom, and far quicker
        tested += np.count_nonzero(margins)
        possible = p_value <= LEVEL  # BH never selects the others, so they need no sorting
        factors.append(scipy_log_bayes_factor(*columns)[possible])
        p_values.append(p_value[possible])
    p_value = np.concatenate(p_values)
    rising = np.sort(p_value)
    threshold = rising[rising <= LEVEL * np.arange(1, len(rising) + 1) / tested].max(initial=-1)
    return len(np.sort(np.concatenate(factors)[p_value <= threshold]))


if __name__ == "__main__":
    print({"read": read, "screen": screen}[sys.argv[2]](sys.argv[1]))
