"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from serjax.errors import printable, shortened

_CORPUS = "a folder, a manifest, a feature table, an audformat database or audb:NAME"
_LEARNERS = "recognizer (the default), recognizer-exact, ridge, svm, rf, nb, mlp, ensemble, stack-svm and stack-mlp"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(shortened(message, 400))} (see {self.prog} --help)\n")


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or len(text) > 18 or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return parse


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _folds(text: str) -> int | str:
    return text if text == "speaker" else _whole_number(2, 10**6)(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _pairs(text: str) -> list[tuple[str, str]]:
    pairs = [item.partition("=") for item in _names(text)]
    if not all(name and sign for name, sign, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return [(name.strip(), value.strip()) for name, _, value in pairs]


_NAMES: dict[str, Any] = {"type": _names, "action": "extend", "default": []}
_PAIRS: dict[str, Any] = {"type": _pairs, "action": "extend", "default": []}


def _reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the corpus").add_argument
    add(
        "--labels",
        action="append",
        default=[],
        help="acted or voice (CREMA-D), 5 or 2 (FAU-Aibo), all or 4 (IEMOCAP), test1, test2, test3 or all "
        "(MSP-Podcast), audformat tables as [DATABASE=]TABLE,..., or a feature table's manifest",
    )
    add(
        "--pattern",
        help="where speaker and label stand in each path, as in '{label}/{speaker}_*', or a naming rule: a "
        "TOML file or a published corpus's name",
    )
    add(
        "--column",
        metavar="ROLE=NAME",
        help="a table's name for a column, as in speaker=actor, 'speaker={session}{sex}' or split=none",
        **_PAIRS,
    )
    add(
        "--feature-columns",
        metavar="NAME,...",
        help="which of a table's columns are features, as in 'mfcc*,pitch'",
        **_NAMES,
    )
    add("--merge", metavar="OLD=NEW", help="merge a class into another, as in excited=happy", **_PAIRS)
    add("--drop", metavar="CLASS,...", help="leave these classes out", **_NAMES)
    add("--keep", metavar="CLASS,...", help="use only these classes", **_NAMES)
    add("--assume-speakers", choices=("each-clip", "one"), help="what to assume when speakers are unknown")
    add(
        "--scale",
        metavar="[NAME=]LOW..HIGH",
        help="the ends of the ratings' scale, or of one corpus's, one rating's or a CORPUS:RATING's. "
        "Binary targets are split at its middle",
        **_NAMES,
    )
    add("--metadata", metavar="TABLE", help="further columns, joined by the table's file or speaker column")
    add(
        "--where",
        metavar="TEST",
        help="use only clips that meet it, as in sex=female or 'age>=30'",
        action="append",
        default=[],
    )


def _features(parser: argparse.ArgumentParser, default: str, several: bool = False) -> None:
    _reading(parser)
    add = parser.add_argument_group("features").add_argument
    add(
        "--features",
        help="is09, emo_large or an encoder such as whisper-base, wav2vec2-base-960h, owner/model@revision or a "
        "folder, with any :speech, :layers=1-4 or :bfloat16 after it, in JAX; is10, emobase, egemaps, compare, "
        "opensmile:is09 or opensmile:emo_large by openSMILE; several joined by +, an openSMILE "
        f".conf file, or a feature table (default: {default})" + ". Commas part the sets to compare" * several,
    )
    add("--skip-unreadable", action="store_true", help="leave out clips that cannot be read, and record them")
    add("--distributed", action="store_true", help="share the work among hosts through jax.distributed")
    parser.set_defaults(default_features=default)


def _splitting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the split (default: the corpus's own, or five folds)").add_argument
    add("--test-speakers", metavar="IDS", help="ids, ranges and wildcards, as in 1051-1091 or 03,08")
    add("--folds", type=_folds, metavar="N", help="a number of folds, or 'speaker' for one a speaker")
    add(
        "--allow-shared-speakers",
        action="store_true",
        help="run the corpus's own split even if speakers are on both sides, to compare with published figures",
    )


def _output(parser: argparse.ArgumentParser, seeds: int | None = None) -> None:
    add = parser.add_argument_group("output").add_argument
    if seeds:
        add(
            "--seeds",
            type=_whole_number(1, 1000),
            default=seeds,
            metavar="N",
            help=f"how many seeds (default: {seeds})",
        )
    add("--out", metavar="DIR", help="a folder for tables, figures and predictions; an interrupted run resumes from it")
    add("--overwrite", action="store_true", help="replace a finished run in that folder")
    add("--no-report", action="store_true", help="write only the CSV files and run.json")


def _ensemble(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help=_CORPUS)
    add = parser.add_argument_group("the model").add_argument
    add(
        "--members",
        type=_whole_number(1, 256),
        metavar="N",
        help="networks in an ensemble (default: 8 to 32, by the skew)",
    )
    add("--hidden", type=_whole_number(1, 10**5), metavar="N", help="hidden units (default: 30)")
    add("--epochs", type=_whole_number(1, 10**5), metavar="N", help="passes over the training clips (default: 30)")
    add("--min-steps", type=_whole_number(0, 10**8), metavar="N", help="the fewest training steps (default: 360)")
    add("--learning-rate", type=_positive, metavar="RATE", help="Adam's step size (default: 0.001)")
    add("--out-of-fold", action="store_true", help="train the stackers on outputs for unseen speakers")
    add("--cshe-target", choices=("pooled", "normal"), default="pooled", help="the distribution to equalise onto")
    add("--soft-labels", action="store_true", help="train on listeners' votes")
    _features(parser, "is09")
    _splitting(parser)
    _output(parser, seeds=5)


def _targets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ratings", metavar="COLUMN,...", help="columns of numbers, in place of classes", **_NAMES)
    parser.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="LABEL=+-",
        help="signs of arousal and valence for further labels, or a table with the columns label, arousal, valence",
    )


def _cross_corpus(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", metavar="corpus", help=f"two or more, each {_CORPUS}")
    _targets(parser)
    add = parser.add_argument_group("the study").add_argument
    add(
        "--learners",
        type=_names,
        help="from svm, rf, nb (the default), ridge (default too, except with emo_large), nb-exact, mlp, ensemble",
    )
    add("--normalizations", type=_names, help="from none, corpus (the default two), speaker and cshe")
    add("--targets", type=_names, help="from arousal, valence (the default two) and category")
    add("--additions", type=_names, help="further strategies, from weighted-vote and ransac")
    _features(parser, "emo_large")
    _output(parser, seeds=1)


def _inspect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help=_CORPUS)
    _reading(parser)


def _extract(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", help=_CORPUS)
    parser.add_argument("--out", required=True, metavar="FILE", help="ending in .csv, .parquet or .arff")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    _features(parser, "is09")


def _recipe(parser: argparse.ArgumentParser, several: bool = False) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--target", choices=("category", "arousal", "valence"), default="category", help="what to recognise")
    add("--hard-labels", action="store_true", help="ignore listeners' votes where the corpus has them")
    add("--augment", action="store_true", help="train on degraded copies too: in noise, in a room and by telephone")
    add("--augment-with", metavar="CONDITION,...", help="the same, with one copy under each of these", **_NAMES)
    _targets(parser)
    _features(parser, "whisper-base:speech", several)


def _questions(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to measure").add_argument
    add("--modes", type=_names, metavar="MODE,...", help="per-clip, per-speaker or both (the default)")
    add("--by", metavar="COLUMN,...", help="a figure for each group of clips, and the gaps, as in sex,age", **_NAMES)
    add(
        "--conditions",
        metavar="CONDITION,...",
        help="test on degraded audio too: noise:SNR, pink:SNR, babble:SNR, noise:SNR:FOLDER, telephone, "
        "reverb:SECONDS, speed:FACTOR, gain:DB, or several joined by +",
        **_NAMES,
    )
    add("--importance", action="store_true", help="what is lost by permuting each layer or group of features")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", metavar="corpus", help=f"one or more, each {_CORPUS}")
    add("--learners", metavar="NAME,...", help=f"from {_LEARNERS}", **_NAMES)
    add(
        "--train-on",
        metavar="CORPUS,...",
        help="train on these alone, and test on all clips",
        action="append",
        default=[],
    )
    add("--also-train-on", metavar="CORPUS,...", help="add these to each fold's training", action="append", default=[])
    add("--hold-out", metavar="COLUMN", help="keep its values unseen as the speakers are, as in sentence")
    add("--learning-curve", action="store_true", help="the figure with 2, 4, 8, ... training speakers too")
    _questions(parser)
    _recipe(parser, several=True)
    _splitting(parser)
    _output(parser, seeds=1)


def _score(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a file from serjax train")
    add("corpora", nargs="+", metavar="corpus", help=f"one or more, each {_CORPUS}")
    add("--features", help="where the model's feature set is on this machine, such as an encoder's folder")
    add("--skip-unreadable", action="store_true", help="leave out clips that cannot be read, and record them")
    _targets(parser)
    _questions(parser)
    _reading(parser)
    _output(parser)


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpora", nargs="+", metavar="corpus", help=_CORPUS)
    parser.add_argument("--out", required=True, metavar="MODEL", help="the model file to write")
    parser.add_argument("--learner", default="recognizer", help=f"one of {_LEARNERS}")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    _recipe(parser)


def _prior(text: str) -> str | dict[str, float]:
    return (
        text
        if text == "training"
        else {name: 0.0 if share == "0" else _positive(share) for name, share in _pairs(text)}
    )


def _predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a file from serjax train")
    add("audio", nargs="+", help="recordings, folders, a manifest or a feature table")
    add(
        "--mode",
        choices=("per-clip", "per-speaker"),
        default="per-clip",
        help="per-speaker equalises each speaker by their clips",
    )
    add("--enrol", metavar="AUDIO", help="unlabelled clips by which to equalise each speaker; implies per-speaker")
    add(
        "--prior",
        type=_prior,
        metavar="CLASS=SHARE,...",
        help="how common each class is, or 'training' (default: equal)",
    )
    add(
        "--window", type=_positive, metavar="SECONDS", help="cut recordings into equal windows, and not at their pauses"
    )
    add("--features", help="where the model's feature set is on this machine, such as an encoder's folder")
    add("--skip-unreadable", action="store_true", help="leave out clips that cannot be read, and name them")
    add("--pattern", help="where the speaker stands in each path, as in '{speaker}/*'")
    add("--column", metavar="ROLE=NAME", help="a table's name for a column, as in speaker=actor", **_PAIRS)
    add("--assume-speakers", choices=("one",), help="all clips are of one speaker")


def _compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="run", help="a folder that a study wrote with --out")
    add("--select", metavar="KEY=VALUE", help="compare only these rows, as in normalization=cshe", **_PAIRS)
    add(
        "--baseline", metavar="KEY=VALUE", help="the row of the first run to compare with, as in system=smote", **_PAIRS
    )
    add("--out", metavar="FILE", help="also write the differences as CSV, or as LaTeX if it ends in .tex")
    add("--overwrite", action="store_true", help="replace that file if it exists")


def _repeat(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help="a run.json, or its folder")
    parser.add_argument("corpora", nargs="*", metavar="corpus", help="where the corpora are now, if they have moved")
    _output(parser)


def _cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clear", action="store_true", help="remove cached features, unpacked audio and compiled programs"
    )


_COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "demo": ("both studies on small synthesised corpora", _output),
    "ensemble": ("balanced ensembles and CSHE: Tables 2 to 4 of Shih, Chen and Wu", _ensemble),
    "cross-corpus": ("pooling against voting: Table 4 and Figure 1 of Schuller et al", _cross_corpus),
    "inspect": ("what a corpus holds, and its problems", _inspect),
    "extract": ("a corpus's features as a table", _extract),
    "evaluate": ("accuracy on unseen speakers, over corpora, feature sets and learners", _evaluate),
    "train": ("fit a recogniser or any other learner, and save it", _train),
    "score": ("a saved model's accuracy on corpora that it has not seen", _score),
    "predict": ("apply a saved recogniser to recordings", _predict),
    "compare": ("paired differences between systems or between runs", _compare),
    "repeat": ("run a finished study again from its run.json", _repeat),
    "cache": ("show the cache's size, or clear it", _cache),
}


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="serjax", description="Speech emotion recognition as pure JAX functions.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_options) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_options(command)
        command.add_argument("--quiet", action="store_true", help="show no progress")
    return parser
