"""Checks that need no model and are cheap enough for every step."""
