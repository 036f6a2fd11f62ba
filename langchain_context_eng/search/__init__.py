"""Ranking passages of text. It knows nothing of messages."""
