"""The log, the decisions made about it, and the view derived from both."""
