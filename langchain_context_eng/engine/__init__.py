"""The one driver behind every entry point."""
