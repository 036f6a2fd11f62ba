"""Asking a real model for its next action, from the whole history and from the view."""
