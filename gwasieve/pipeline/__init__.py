"""Plan, scan the parts, select, infer, merge. Joins `io` to `kernels`."""
