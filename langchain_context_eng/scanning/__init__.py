"""What a scanner is, and how its results are reported."""
