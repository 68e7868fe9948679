"""State machines at run time: the gate, the audit's writer, and the graph."""
