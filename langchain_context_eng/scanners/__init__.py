"""Compactors to use by themselves, built from the same pieces as the engine's."""
