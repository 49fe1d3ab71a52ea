from . import core
from .core.data import Data, make_data
from .core.encoders.pooling import pool_frames, speech_weights
from .core.encoders.states import encoder_embedding, encoder_layers, encoder_states, whisper_embedding, whisper_states
from .core.encoders.wav2vec2 import Wav2Vec2Shape
from .core.encoders.whisper import WhisperShape
from .core.models.ensemble import fit_ensemble, member_log_probs, out_of_fold_representation, representation
from .core.models.mlp import Training, mlp_log_probs, train_mlp
from .core.models.naive_bayes import fit_naive_bayes, naive_bayes_log_probs
from .core.models.ratings import rating_levels
from .core.models.ridge import fit_ridge, ridge_scores
from .core.models.ridge_folds import RidgeLayout
from .core.models.ridge_regression import fit_ridge_regression, ridge_ratings
from .core.models.svm import fit_svm, svm_margins, svm_scores
from .core.normalization.equalisation import CSHEReference, cshe, cshe_enrolled, fit_cshe
from .core.normalization.scaling import Scaling, fit_zscore, zscore_within
from .core.parallel import sharded
from .core.resampling.clustering import kmeans
from .core.resampling.oversampling import smote, smote_count
from .core.resampling.subsets import balanced_subsets, member_count, subsample, subset_size
from .core.resampling.weights import inverse_frequency_weights, upsampling_weights
from .core.scoring.agreement import ccc, ccc_loss, pearson, rmse
from .core.scoring.bootstrap import bootstrap_ua
from .core.scoring.calibration import calibration_error, fit_calibration, shift_prior
from .core.scoring.fusion import fuse_avg, fuse_log, fuse_max
from .core.scoring.metrics import confusion_matrix, macro_f1, recalls, unweighted_accuracy, weighted_accuracy
from .core.scoring.voting import confidence_vote, majority_vote, similarity_weights, two_stage_vote
from .core.signal.contours import delta, moving_average
from .core.signal.degradation import add_noise, change_gain, change_speed, pink_noise, reverberate, telephone
from .core.signal.frames import emphasise, pcm16, rms_energy, split_frames, zero_crossing_rate
from .core.signal.functionals import functionals
from .core.signal.mel import log_mel, mel_bands, mfcc
from .core.signal.names import feature_names
from .core.signal.pitch import frame_pitch, lags_of, pitch_envelope, smooth_pitch, voicing_probability
from .core.signal.sets import Contours, emo_large, emo_large_contours, is09, is09_contours
from .core.signal.spectra import SpectralShape, magnitude_spectrum, spectral_shape
from .core.signal.speech import speech_likeness
from .corpora.corpus import Corpus
from .corpora.dimensions import with_dimension
from .corpora.load import load_corpus
from .corpora.synthetic import synthesise_corpus
from .engine.jobs import Job, Outcome, Task
from .engine.runner import run
from .errors import InputError
from .features.audio import prepare_signal, read_audio
from .features.batcher import padded_batches
from .features.encoder_weights import load_encoder, load_whisper
from .features.encoders import Encoder
from .features.export import save_features
from .features.extract import Dataset, extract
from .features.extractor import Extractor, Pure
from .features.inspection import inspect_corpus
from .features.speech import find_turns
from .learners.bayes import NaiveBayes
from .learners.checks import check_learner
from .learners.contract import Learner, Normalizer, static
from .learners.forest import RandomForest
from .learners.levels import LevelRegressor
from .learners.linear import LinearSVM
from .learners.networks import MLP, Ensemble, SmoteMLP, Stacked
from .learners.normalizers import CSHE, CorpusZScore, SpeakerZScore, ZScore
from .learners.pipeline import Pipeline, Standardized
from .learners.ransac import Ransac
from .learners.rated import Ratings
from .learners.ridge import KernelRidge, RidgeRegressor
from .learners.scikit import SklearnLearner
from .learners.splits import speaker_splits
from .learners.targets import Target
from .learners.training_data import as_data
from .models.estimators import BalancedEnsembleClassifier, CSHETransformer, RatingRegressor, StackedEnsembleClassifier
from .models.model import Recognizer
from .models.rater import Rater
from .models.storage import load_model, save_model
from .models.training import train
from .reports.run_folder import load_results, save_results
from .reports.terminal import format_results
from .runtime import configure
from .studies.compare import compare
from .studies.cross_corpus import CrossCorpusStudy, cross_corpus_study
from .studies.ensemble import EnsembleStudy, ensemble_study
from .studies.evaluate import Evaluation, evaluate
from .studies.gaps import group_gaps
from .studies.grid_study import GridStudy
from .studies.layout import Chart, Figures, Table
from .studies.repeat import repeat
from .studies.results import Cell, Results
from .studies.score import Scoring, score
from .studies.study import Findings, Fitter, Study
from .studies.sweep import Sweep, sweep
from .studies.within_corpus import Experiment

__all__ = [
    "CSHE",
    "MLP",
    "BalancedEnsembleClassifier",
    "CSHEReference",
    "CSHETransformer",
    "Cell",
    "Chart",
    "Contours",
    "Corpus",
    "CorpusZScore",
    "CrossCorpusStudy",
    "Data",
    "Dataset",
    "Encoder",
    "Ensemble",
    "EnsembleStudy",
    "Evaluation",
    "Experiment",
    "Extractor",
    "Figures",
    "Findings",
    "Fitter",
    "GridStudy",
    "InputError",
    "Job",
    "KernelRidge",
    "Learner",
    "LevelRegressor",
    "LinearSVM",
    "NaiveBayes",
    "Normalizer",
    "Outcome",
    "Pipeline",
    "Pure",
    "RandomForest",
    "Ransac",
    "Rater",
    "RatingRegressor",
    "Ratings",
    "Recognizer",
    "Results",
    "RidgeLayout",
    "RidgeRegressor",
    "Scaling",
    "Scoring",
    "SklearnLearner",
    "SmoteMLP",
    "SpeakerZScore",
    "SpectralShape",
    "Stacked",
    "StackedEnsembleClassifier",
    "Standardized",
    "Study",
    "Sweep",
    "Table",
    "Target",
    "Task",
    "Training",
    "Wav2Vec2Shape",
    "WhisperShape",
    "ZScore",
    "add_noise",
    "as_data",
    "balanced_subsets",
    "bootstrap_ua",
    "calibration_error",
    "ccc",
    "ccc_loss",
    "change_gain",
    "change_speed",
    "check_learner",
    "compare",
    "confidence_vote",
    "configure",
    "confusion_matrix",
    "core",
    "cross_corpus_study",
    "cshe",
    "cshe_enrolled",
    "delta",
    "emo_large",
    "emo_large_contours",
    "emphasise",
    "encoder_embedding",
    "encoder_layers",
    "encoder_states",
    "ensemble_study",
    "evaluate",
    "extract",
    "feature_names",
    "find_turns",
    "fit_calibration",
    "fit_cshe",
    "fit_ensemble",
    "fit_naive_bayes",
    "fit_ridge",
    "fit_ridge_regression",
    "fit_svm",
    "fit_zscore",
    "format_results",
    "frame_pitch",
    "functionals",
    "fuse_avg",
    "fuse_log",
    "fuse_max",
    "group_gaps",
    "inspect_corpus",
    "inverse_frequency_weights",
    "is09",
    "is09_contours",
    "kmeans",
    "lags_of",
    "load_corpus",
    "load_encoder",
    "load_model",
    "load_results",
    "load_whisper",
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
    "padded_batches",
    "pcm16",
    "pearson",
    "pink_noise",
    "pitch_envelope",
    "pool_frames",
    "prepare_signal",
    "rating_levels",
    "read_audio",
    "recalls",
    "repeat",
    "representation",
    "reverberate",
    "ridge_ratings",
    "ridge_scores",
    "rms_energy",
    "rmse",
    "run",
    "save_features",
    "save_model",
    "save_results",
    "score",
    "sharded",
    "shift_prior",
    "similarity_weights",
    "smooth_pitch",
    "smote",
    "smote_count",
    "speaker_splits",
    "spectral_shape",
    "speech_likeness",
    "speech_weights",
    "split_frames",
    "static",
    "subsample",
    "subset_size",
    "svm_margins",
    "svm_scores",
    "sweep",
    "synthesise_corpus",
    "telephone",
    "train",
    "train_mlp",
    "two_stage_vote",
    "unweighted_accuracy",
    "upsampling_weights",
    "voicing_probability",
    "weighted_accuracy",
    "whisper_embedding",
    "whisper_states",
    "with_dimension",
    "zero_crossing_rate",
    "zscore_within",
]
