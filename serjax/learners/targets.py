"""What a model is asked to recognise."""

from collections.abc import Mapping
from dataclasses import dataclass

from serjax.corpora.corpus import Corpus
from serjax.corpora.dimensions import with_dimension


class Target:
    """The classes to recognise. This one is the corpus's own. A subclass may derive others, as from its metadata."""

    name: str = "category"

    def labelled(self, corpus: Corpus) -> Corpus:
        """The corpus with this target in its `label` column, which is empty for a clip that has none."""
        return corpus


@dataclass(frozen=True)
class _Dimension(Target):
    name: str
    label_map: Mapping[str, str] | None = None

    def labelled(self, corpus: Corpus) -> Corpus:
        return with_dimension(corpus, self.name, self.label_map)


def find_target(target: str | Target, label_map: Mapping[str, str] | None = None) -> Target:
    """A target by the name `category`, `arousal` or `valence`, or the user's own."""
    if isinstance(target, Target):
        return target
    return Target() if target == "category" else _Dimension(target, label_map)
