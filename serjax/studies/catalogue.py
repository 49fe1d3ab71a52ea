"""Studies by the name that a run records."""

from serjax.studies import cross_corpus, ensemble, evaluate, score, sweep  # noqa: F401  Defining a study lists it.
from serjax.studies.study import Study


def study_named(name: str) -> type[Study]:
    """The class, or the plain `Study` if this process has not defined it."""
    return Study.by_name.get(name, Study)
