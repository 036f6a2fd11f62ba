"""Scanners that report on a request and leave it alone."""
