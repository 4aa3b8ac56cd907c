"""From documents to runs, and from runs to a commit."""
