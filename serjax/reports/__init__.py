"""Results as terminal text, CSV, LaTeX, figures and HTML."""
