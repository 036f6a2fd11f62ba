"""A made-up job for a real agent, and a scripted model that can do it. The notebooks use them too."""
