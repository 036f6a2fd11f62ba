"""Loading saved conversations. A file is only ever read as data: no class it names is imported."""
