"""Models fitted to a store: the EM engine, its regularizers, and the estimators built on them."""
