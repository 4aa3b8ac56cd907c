"""Counts in other tools' formats, and extracts."""
