"""Scoring topics against a store: topic input, measures, counts and reports."""
