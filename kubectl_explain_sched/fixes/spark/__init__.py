"""Fixes in Spark's terms: settings for the next submit, each replayed with the whole application."""
