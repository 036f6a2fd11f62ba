"""Reading messages: their parts, their metadata and the files they are saved in."""
