"""Reading messages: their parts and their metadata."""
