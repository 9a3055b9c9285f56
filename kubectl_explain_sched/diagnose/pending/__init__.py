"""A pod without a node: from the replay's blockers to causes in words."""
