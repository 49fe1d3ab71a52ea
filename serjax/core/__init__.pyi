from .bootstrap import bootstrap_ua
from .clustering import kmeans
from .data import Data, make_data
from .ensemble import fit_ensemble, member_log_probs, out_of_fold_representation, representation
from .equalisation import CSHEReference, cshe, fit_cshe
from .fusion import fuse_avg, fuse_log, fuse_max
from .metrics import confusion_matrix, macro_f1, recalls, unweighted_accuracy, weighted_accuracy
from .mlp import Training, mlp_log_probs, train_mlp
from .oversampling import smote, smote_count
from .parallel import sharded
from .scaling import fit_zscore, zscore_within
from .subsets import balanced_subsets, member_count, subsample, subset_size
from .svm import fit_svm, svm_margins, svm_scores
from .weights import inverse_frequency_weights, upsampling_weights

__all__ = [
    "CSHEReference",
    "Data",
    "Training",
    "balanced_subsets",
    "bootstrap_ua",
    "confusion_matrix",
    "cshe",
    "fit_cshe",
    "fit_ensemble",
    "fit_svm",
    "fit_zscore",
    "fuse_avg",
    "fuse_log",
    "fuse_max",
    "inverse_frequency_weights",
    "kmeans",
    "macro_f1",
    "make_data",
    "member_count",
    "member_log_probs",
    "mlp_log_probs",
    "out_of_fold_representation",
    "recalls",
    "representation",
    "sharded",
    "smote",
    "smote_count",
    "subsample",
    "subset_size",
    "svm_margins",
    "svm_scores",
    "train_mlp",
    "unweighted_accuracy",
    "upsampling_weights",
    "weighted_accuracy",
    "zscore_within",
]
