"""Parameters, tables, targets and weights, checked and turned into plain arrays."""
