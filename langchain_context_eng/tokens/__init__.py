"""Counting tokens, and finding the room that a model has for them."""
