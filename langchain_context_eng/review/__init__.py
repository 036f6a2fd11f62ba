"""Offline tools: reports, replay and the command line."""
