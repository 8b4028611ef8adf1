"""Figures from Tables 1 to 6 of Zhu et al. A pair is the MAE, and CS(5) in per cent."""

from typing import NamedTuple


class Corpus(NamedTuple):
    name: str
    layout: str
    samples: int


OULP_AGE = Corpus("OULP-Age", "oulp_age", 63_846)
MORPH = Corpus("MORPH Album II", "morph2", 55_134)

SVR, GPR, MEAN_VARIANCE, ODR_GLCNN = "SVR", "GPR", "VGG16 + mean-variance", "ODR-GLCNN"

METHODS = {
    SVR: (7.66, 41.40),
    "MLG": (10.98, 43.40),
    "OPLDA": (8.45, 36.50),
    "OPMFA": (9.08, 34.70),
    GPR: (7.30, 43.60),
    "ASSOLPP": (6.78, 53.00),
    MEAN_VARIANCE: (5.59, 60.46),
    ODR_GLCNN: (5.12, 66.95),
}

USF_SUBSETS = ("gallery", "probe A")
USF = {
    SVR: ((8.21, 37.50), (7.83, 41.70)),
    "MLG": ((9.45, 32.80), (9.06, 34.40)),
    "OPLDA": ((7.05, 43.70), (6.76, 51.20)),
    "OPMFA": ((6.95, 47.30), (6.62, 52.00)),
    "ASSOLPP": ((6.81, 50.50), (6.48, 52.70)),
    MEAN_VARIANCE: ((6.10, 54.20), (5.93, 56.30)),
    ODR_GLCNN: ((5.91, 56.60), (5.75, 59.40)),
}

# By network: the pair, and the milliseconds for a sample
NETWORKS = {
    "cnn": ((5.45, 64.64), 0.0727),
    "vgg16": ((5.63, 63.92), 0.219),
    "glcnn": ((5.24, 65.96), 0.0899),
}

# By objective: the row's label, and the pair
LOSSES = {
    "euclidean": ("Euclidean", (6.73, 52.95)),
    "mae": ("MAE", (6.65, 55.16)),
    "squared_emd": ("squared EMD", (6.39, 58.34)),
    "cross_entropy": ("cross-entropy", (5.24, 65.96)),
    "odl": ("ODL", (5.12, 66.95)),
}

# By network and objective: the label, the MAE without and with gender, and gender accuracy
GENDER = {
    ("cnn", "euclidean"): ("CNN + Euclidean", 6.96, 6.82, 96.70),
    ("cnn", "cross_entropy"): ("CNN + cross-entropy", 5.40, 5.34, 97.20),
    ("vgg16", "mean_variance"): (MEAN_VARIANCE, 5.59, 5.52, 96.70),
    ("glcnn", "odl"): (ODR_GLCNN, 5.12, 5.06, 97.80),
}

FACE_METHODS = {
    "OR-CNN": (3.27, 73.0),
    "DEX": (3.25, None),
    "Ranking-CNN": (2.96, 85.0),
    MEAN_VARIANCE: (2.41, 90.0),
    "AGEn": (2.93, None),
    "dLDF": (2.24, None),
    "DRFs": (2.17, 91.3),
    "BridgeNet": (2.38, None),
}
FACE_ODL = {0.0: (2.30, 91.1), 0.25: (2.16, 92.9)}
"""By λ."""
