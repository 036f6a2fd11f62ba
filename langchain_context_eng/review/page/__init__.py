"""A conversation's tokens and findings, as one self-contained HTML page."""
