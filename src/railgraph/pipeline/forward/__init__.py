"""`ForwardConstruct`, and the lowering of its method to a flow."""
