"""Reading back, finding and reusing what has left the view."""
