"""From a Corpus to a matrix of features."""
