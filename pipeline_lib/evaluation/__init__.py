"""Measures, judges, pictures and the report."""
