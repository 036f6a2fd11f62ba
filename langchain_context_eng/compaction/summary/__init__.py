"""Anchored summaries: written by a model, and checked without one."""
