"""Measures by the name that a run records."""

from collections.abc import Mapping
from typing import Any

from serjax.studies.measures.concordance import Concordance, Correlation
from serjax.studies.measures.contract import Measure
from serjax.studies.measures.recall import Recall

MEASURES = {measure.name: measure for measure in (Recall(), Concordance(), Correlation())}


def measure_of(run: Mapping[str, Any]) -> Measure:
    return MEASURES[run.get("measure", "ua")]
