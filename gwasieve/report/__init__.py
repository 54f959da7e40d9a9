"""Words, plots and the page, from a finished scan alone. Only `figures` needs Matplotlib, and nothing needs JAX."""
