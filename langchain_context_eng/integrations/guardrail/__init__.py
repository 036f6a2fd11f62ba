"""Checks around a Runnable or a graph whose insides are not ours to change."""
