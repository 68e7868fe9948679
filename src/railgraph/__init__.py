"""railgraph."""
