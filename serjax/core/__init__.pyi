from .data import Data, make_data
from .encoders.pooling import pool_frames, speech_weights
from .encoders.states import encoder_embedding, encoder_layers, encoder_states, whisper_embedding, whisper_states
from .encoders.wav2vec2 import Wav2Vec2Shape
from .encoders.whisper import WhisperShape
from .models.ensemble import fit_ensemble, member_log_probs, out_of_fold_representation, representation
from .models.mlp import Training, mlp_log_probs, train_mlp
from .models.naive_bayes import fit_naive_bayes, naive_bayes_log_probs
from .models.ratings import rating_levels
from .models.ridge import fit_ridge, ridge_scores
from .models.ridge_folds import RidgeLayout
from .models.ridge_regression import fit_ridge_regression, ridge_ratings
from .models.svm import fit_svm, svm_margins, svm_scores
from .normalization.equalisation import CSHEReference, cshe, cshe_enrolled, fit_cshe
from .normalization.scaling import fit_zscore, zscore_within
from .parallel import sharded
from .resampling.clustering import kmeans
from .resampling.oversampling import smote, smote_count
from .resampling.subsets import balanced_subsets, member_count, subsample, subset_size
from .resampling.weights import inverse_frequency_weights, upsampling_weights
from .scoring.agreement import ccc, ccc_loss, pearson, rmse
from .scoring.bootstrap import bootstrap_ua
from .scoring.calibration import calibration_error, fit_calibration, shift_prior
from .scoring.fusion import fuse_avg, fuse_log, fuse_max
from .scoring.metrics import confusion_matrix, macro_f1, recalls, unweighted_accuracy, weighted_accuracy
from .scoring.voting import confidence_vote, majority_vote, similarity_weights, two_stage_vote
from .signal.contours import delta, moving_average
from .signal.degradation import add_noise, change_gain, change_speed, pink_noise, reverberate, telephone
from .signal.frames import emphasise, pcm16, rms_energy, split_frames, zero_crossing_rate
from .signal.functionals import functionals
from .signal.mel import log_mel, mel_bands, mfcc
from .signal.names import feature_names
from .signal.pitch import frame_pitch, lags_of, pitch_envelope, smooth_pitch, voicing_probability
from .signal.sets import Contours, emo_large, emo_large_contours, is09, is09_contours
from .signal.spectra import SpectralShape, magnitude_spectrum, spectral_shape
from .signal.speech import speech_likeness

__all__ = [
    "CSHEReference",
    "Contours",
    "Data",
    "RidgeLayout",
    "SpectralShape",
    "Training",
    "Wav2Vec2Shape",
    "WhisperShape",
    "add_noise",
    "balanced_subsets",
    "bootstrap_ua",
    "calibration_error",
    "ccc",
    "ccc_loss",
    "change_gain",
    "change_speed",
    "confidence_vote",
    "confusion_matrix",
    "cshe",
    "cshe_enrolled",
    "delta",
    "emo_large",
    "emo_large_contours",
    "emphasise",
    "encoder_embedding",
    "encoder_layers",
    "encoder_states",
    "feature_names",
    "fit_calibration",
    "fit_cshe",
    "fit_ensemble",
    "fit_naive_bayes",
    "fit_ridge",
    "fit_ridge_regression",
    "fit_svm",
    "fit_zscore",
    "frame_pitch",
    "functionals",
    "fuse_avg",
    "fuse_log",
    "fuse_max",
    "inverse_frequency_weights",
    "is09",
    "is09_contours",
    "kmeans",
    "lags_of",
    "log_mel",
    "macro_f1",
    "magnitude_spectrum",
    "majority_vote",
    "make_data",
    "mel_bands",
    "member_count",
    "member_log_probs",
    "mfcc",
    "mlp_log_probs",
    "moving_average",
    "naive_bayes_log_probs",
    "out_of_fold_representation",
    "pcm16",
    "pearson",
    "pink_noise",
    "pitch_envelope",
    "pool_frames",
    "rating_levels",
    "recalls",
    "representation",
    "reverberate",
    "ridge_ratings",
    "ridge_scores",
    "rms_energy",
    "rmse",
    "sharded",
    "shift_prior",
    "similarity_weights",
    "smooth_pitch",
    "smote",
    "smote_count",
    "spectral_shape",
    "speech_likeness",
    "speech_weights",
    "split_frames",
    "subsample",
    "subset_size",
    "svm_margins",
    "svm_scores",
    "telephone",
    "train_mlp",
    "two_stage_vote",
    "unweighted_accuracy",
    "upsampling_weights",
    "voicing_probability",
    "weighted_accuracy",
    "whisper_embedding",
    "whisper_states",
    "zero_crossing_rate",
    "zscore_within",
]
