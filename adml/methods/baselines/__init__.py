"""The baselines of both papers, and the teachers of graph_fusion."""
