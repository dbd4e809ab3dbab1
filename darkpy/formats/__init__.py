"""cfg, weights, names and data files to a graph, and back."""
