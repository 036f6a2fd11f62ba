"""Ways of making a request smaller."""
