"""The figures by which answers are judged: one `Measure` for each kind."""
