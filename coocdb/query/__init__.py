"""Reads of one generation: counts, association measures, neighbours and matrices."""
