"""Published corpora, as their publishers lay them out."""
