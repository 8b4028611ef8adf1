"""The figures in the two papers' tables."""

from typing import NamedTuple


class Corpus(NamedTuple):
    name: str
    layout: str
    samples: int


OULP_AGE = Corpus("OULP-Age", "oulp_age", 63_846)
MORPH = Corpus("MORPH Album II", "morph2", 55_134)

# Tables 1 to 6 of Zhu et al. A pair is the MAE, and CS(5) in per cent.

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

# Tables 2 to 5 of Pantraki, Kotropoulos and Lanitis, by the rows' names.

# F1, and F1 within one interval
AGE = {
    "TCDSA": {
        "random": (0.0749, 0.2819),
        "parafac2-speech": (0.1498, 0.3789),
        "parafac2-face": (0.1322, 0.3304),
        "parafac2-both-speech": (0.1586, 0.3965),
        "parafac2-both-face": (0.1322, 0.3744),
        "parafac2-both": (0.1586, 0.4273),
        "svm-speech": (0.1762, 0.4405),
        "svm-face": (0.1454, 0.3744),
        "svm-both": (0.1322, 0.3921),
    },
    "FG-NET": {
        "random": (0.2804, 0.6407),
        "parafac2-face": (0.4950, 0.8283),
        "svm-face": (0.5529, 0.8743),
    },
    "NIST SRE 2008": {
        "random": (0.2904, 0.6289),
        "parafac2-speech": (0.3917, 0.7156),
        "svm-speech": (0.3612, 0.7293),
    },
}

NOISY_TCDSA = {
    "random": (0.0749, 0.2819),
    "parafac2-speech": (0.1366, 0.3436),
    "parafac2-face": (0.1322, 0.3304),
    "parafac2-both-speech": (0.1542, 0.3965),
    "parafac2-both-face": (0.1189, 0.3216),
    "parafac2-both": (0.1542, 0.4361),
    "svm-speech": (0.1806, 0.4802),
    "svm-face": (0.1454, 0.3744),
    "svm-both": (0.1410, 0.4009),
}

TCDSA_BY_QUALITY = {
    "low": {
        "random": (0.2051, 0.3462),
        "parafac2-speech": (0.1282, 0.3974),
        "parafac2-face": (0.1410, 0.2821),
        "parafac2-both-speech": (0.1538, 0.4359),
        "parafac2-both-face": (0.1154, 0.3590),
        "parafac2-both": (0.1667, 0.3974),
        "svm-speech": (0.2308, 0.5128),
        "svm-face": (0.1154, 0.2692),
        "svm-both": (0.1026, 0.3718),
    },
    "high": {
        "random": (0.1053, 0.2237),
        "parafac2-speech": (0.1842, 0.3553),
        "parafac2-face": (0.1842, 0.3684),
        "parafac2-both-speech": (0.1579, 0.3289),
        "parafac2-both-face": (0.1579, 0.3816),
        "parafac2-both": (0.1711, 0.4737),
        "svm-speech": (0.1316, 0.3816),
        "svm-face": (0.2105, 0.4474),
        "svm-both": (0.1711, 0.4211),
    },
}

DECADES = ("0-9", "10-19", "20-29", "30-39", "40-49", "50-59", "60-69", "all")
FGNET_MAE = {
    "PARAFAC2 + SVM": (2.67, 4.03, 10.32, 20.49, 29.21, 39.10, 48.70, 7.77),
    "PARAFAC2 + SVR": (6.27, 3.77, 7.35, 16.71, 25.28, 33.84, 42.42, 7.98),
    "SVM": (2.13, 3.82, 8.51, 15.36, 22.66, 26.79, 36.55, 6.25),
    "SVR": (5.37, 4.01, 6.40, 13.80, 19.28, 27.47, 36.23, 6.94),
    "BIF": (2.99, 3.39, 4.30, 8.24, 14.98, 20.49, 31.62, 4.77),
    "RUN": (2.51, 3.76, 6.38, 12.51, 20.09, 28.07, 42.50, 5.78),
    "QM": (6.26, 5.85, 7.10, 11.56, 14.80, 24.27, 37.38, 7.57),
    "MLP": (11.63, 3.33, 8.81, 18.46, 27.98, 49.13, 49.13, 10.39),
}
