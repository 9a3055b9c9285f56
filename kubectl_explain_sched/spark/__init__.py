"""Spark applications: their settings, the pods that those make, and the pods that exist."""
