"""Block SMO, the solver for every kernel and formulation."""
