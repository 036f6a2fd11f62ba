"""What each provider accepts, caches and charges."""
