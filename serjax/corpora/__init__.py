"""What the user points at, read into a Corpus."""
