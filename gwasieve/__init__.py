"""Screen every marker against every diagnosis."""

__version__ = "0.1.0"
