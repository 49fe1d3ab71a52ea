from . import core
from .core.bootstrap import bootstrap_ua
from .core.clustering import kmeans
from .core.data import Data, make_data
from .core.ensemble import fit_ensemble, member_log_probs, out_of_fold_representation, representation
from .core.equalisation import CSHEReference, cshe, fit_cshe
from .core.fusion import fuse_avg, fuse_log, fuse_max
from .core.metrics import confusion_matrix, macro_f1, recalls, unweighted_accuracy, weighted_accuracy
from .core.mlp import Training, mlp_log_probs, train_mlp
from .core.oversampling import smote, smote_count
from .core.parallel import sharded
from .core.scaling import fit_zscore, zscore_within
from .core.subsets import balanced_subsets, member_count, subsample, subset_size
from .core.svm import fit_svm, svm_margins, svm_scores
from .core.weights import inverse_frequency_weights, upsampling_weights
from .corpora.corpus import Corpus
from .corpora.dimensions import with_dimension
from .corpora.load import load_corpus
from .corpora.synthetic import synthesise_corpus
from .errors import InputError
from .features.audio import prepare_signal, read_audio
from .features.extract import Dataset, extract
from .learners.contract import Learner, Normalizer, static
from .learners.jobs import Job, Task
from .learners.linear import LinearSVM
from .learners.networks import MLP, Ensemble, SmoteMLP, Stacked
from .learners.normalizers import CSHE, SpeakerZScore, ZScore
from .learners.runner import run
from .learners.splits import speaker_splits
from .learners.training_data import as_data
from .reports.run_folder import load_results, save_results
from .reports.terminal import format_results
from .runtime import configure
from .studies.compare import compare
from .studies.ensemble import ensemble_study
from .studies.results import Results

__all__ = [
    "CSHE",
    "MLP",
    "CSHEReference",
    "Corpus",
    "Data",
    "Dataset",
    "Ensemble",
    "InputError",
    "Job",
    "Learner",
    "LinearSVM",
    "Normalizer",
    "Results",
    "SmoteMLP",
    "SpeakerZScore",
    "Stacked",
    "Task",
    "Training",
    "ZScore",
    "as_data",
    "balanced_subsets",
    "bootstrap_ua",
    "compare",
    "configure",
    "confusion_matrix",
    "core",
    "cshe",
    "ensemble_study",
    "extract",
    "fit_cshe",
    "fit_ensemble",
    "fit_svm",
    "fit_zscore",
    "format_results",
    "fuse_avg",
    "fuse_log",
    "fuse_max",
    "inverse_frequency_weights",
    "kmeans",
    "load_corpus",
    "load_results",
    "macro_f1",
    "make_data",
    "member_count",
    "member_log_probs",
    "mlp_log_probs",
    "out_of_fold_representation",
    "prepare_signal",
    "read_audio",
    "recalls",
    "representation",
    "run",
    "save_results",
    "sharded",
    "smote",
    "smote_count",
    "speaker_splits",
    "static",
    "subsample",
    "subset_size",
    "svm_margins",
    "svm_scores",
    "synthesise_corpus",
    "train_mlp",
    "unweighted_accuracy",
    "upsampling_weights",
    "weighted_accuracy",
    "with_dimension",
    "zscore_within",
]
