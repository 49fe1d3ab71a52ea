"""Agreement with the reference implementations: Weka for classifiers, openSMILE and transformers for features."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import serjax
from experiments.benchmarks.measure import CORPORA, FOUR, Table
from experiments.benchmarks.peers import weka


def against_weka() -> Table:
    datasets = {folder.name: serjax.extract(serjax.load_corpus(folder), "emo_large") for folder in FOUR[:3]}
    ours = serjax.cross_corpus_study(list(datasets.values()), normalizations=["none"], seeds=5)
    rows: Table = [
        [
            "trained on",
            "tested on",
            "target",
            "SVM agrees",
            "naive Bayes agrees",
            "forest's mean UA",
            "Weka's forest, range",
        ]
    ]
    for train, test, target in (
        ("emodb", "ravdess", "arousal"),
        ("emodb", "nemo", "valence"),
        ("nemo", "emodb", "arousal"),
        ("ravdess", "nemo", "valence"),
    ):
        y = (serjax.with_dimension(datasets[train].corpus, target).labels == "positive").astype(int)
        cells = {name: ours.cells[target, test, name, "single", train, "none"] for name in ("svm", "nb", "rf")}
        fits = [("svm", 1), ("nb", 1), *(("rf", seed) for seed in range(1, 6))]
        with ThreadPoolExecutor(2) as pool:
            started = [
                pool.submit(weka.predict, name, datasets[train].x, y, datasets[test].x, seed) for name, seed in fits
            ]
        svm, bayes, *forests = (fit.result() for fit in started)
        theirs, mine = (
            [100 * balanced_accuracy_score(cells["rf"].truth, p) for p in found]
            for found in (forests, cells["rf"].predicted)
        )
        agree = [f"{(cells[name].predicted[0] == found).mean():.2%}" for name, found in (("svm", svm), ("nb", bayes))]
        rows.append([train, test, target, *agree, f"{np.mean(mine):.1f}", f"{min(theirs):.1f} to {max(theirs):.1f}"])
    return rows


def against_opensmile() -> Table:
    rows: Table = [["set", "EmoDB", "RAVDESS", "nEMO", "CREMA-D", "where most of the others are"]]
    for name in ("is09", "emo_large"):
        shares, wrong = [], 0
        for corpus in map(serjax.load_corpus, FOUR):
            ours, theirs = (serjax.extract(corpus, features).x for features in (name, f"opensmile:{name}"))
            differs = abs(ours - theirs) > 1e-3 * (abs(theirs) + theirs.std(axis=0))
            shares, wrong = [*shares, f"{1 - differs.mean():.3%}"], wrong + differs.sum(axis=0)
        contours = [column.partition("_sma")[0].removeprefix("pcm_fftMag_") for column in serjax.feature_names(name)]
        worst = (pd.Series(wrong).groupby(contours).sum() / np.sum(wrong)).nlargest(3)
        rows.append([f"`{name}`", *shares, ", ".join(f"{contour} {share:.0%}" for contour, share in worst.items())])
    return rows


def _against_transformers(name: str) -> list[object]:
    import jax
    import torch
    from transformers import AutoFeatureExtractor, AutoModel

    torch.set_grad_enabled(False)
    signal, is_whisper = serjax.read_audio(str(CORPORA / "emodb/wav/03a01Wa.wav")).signal, "whisper" in name
    signal = np.pad(signal, (0, 480000 - len(signal))) if is_whisper else signal
    inputs, *_ = AutoFeatureExtractor.from_pretrained(name)(signal, sampling_rate=16000, return_tensors="pt").values()
    encoder = AutoModel.from_pretrained(name).encoder if is_whisper else AutoModel.from_pretrained(name)
    single, double = (
        torch.cat(model(given, output_hidden_states=True).hidden_states).numpy()
        for model, given in ((encoder, inputs), (copy.deepcopy(encoder).double(), inputs.double()))
    )
    gaps = abs(
        np.asarray(jax.jit(serjax.encoder_states, static_argnums=0)(*serjax.load_encoder(name), signal)) - single
    )
    relative = (gaps.max(axis=(1, 2)) / abs(single).max(axis=(1, 2))).max()
    figures = f"{abs(single).max():.0f}", f"{gaps.max():.1e}", f"{relative:.1e}", f"{(gaps < 1e-3).mean():.4%}"
    return [name.partition("/")[2], *figures, f"{abs(single - double).max():.1e}"]


def against_transformers() -> Table:
    header = ["model", "largest value", "largest difference", "over its layer's largest value", "values within 1e-3"]
    names = [*(f"openai/whisper-{size}" for size in ("tiny", "base", "small")), "facebook/wav2vec2-base-960h"]
    return [[*header, "transformers' float32 against its float64"], *map(_against_transformers, names)]


GROUPS = {
    "against-weka": against_weka,
    "against-opensmile": against_opensmile,
    "against-transformers": against_transformers,
}
