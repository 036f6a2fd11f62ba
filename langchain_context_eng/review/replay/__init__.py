"""Replaying saved conversations under any context policy, with no model call."""
