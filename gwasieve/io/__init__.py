"""Readers and writers, one module a format. No statistics."""
