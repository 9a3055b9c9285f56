"""Propose a change, replay it, keep it if it works."""
