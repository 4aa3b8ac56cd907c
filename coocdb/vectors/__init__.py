"""Word vectors: training, comparing, exporting and evaluating them."""
