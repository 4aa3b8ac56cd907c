"""The catalog, the segment format, merging and integrity."""
