"""Values that code with JAX shares with code that must not import it, such as the configs."""

EMD_WEIGHT = 10.0
"""The paper's λ on gait."""
MEAN_WEIGHT, VARIANCE_WEIGHT = 0.2, 0.05
"""Of the mean-variance loss, as in Pan et al."""
LABEL_SPREAD = 2.0  # years

GEI_SIZE = (128, 88)
FILTERS = (32, 64, 128)
KERNEL_SIZES = (7, 5, 3)
HIDDEN = (1024, 1024)
DROPOUT = 0.3
LEAKY_SLOPE = 0.01
GENDER_WEIGHT = 1.0
IMAGENET_PIXELS = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
SIGLIP_PIXELS = 127.5, 127.5
"""The mean and the deviation that a pretrained network's pixels of 0..255 are scaled by."""

SMALLEST_SIDE = 8  # pixels
OLDEST_AGE = 125
THRESHOLD = 18  # the age at which a report gives error rates

CHECKPOINTS, TENSORBOARD, MODEL = "checkpoints", "tensorboard", "model"  # folders of a run
CONFIG, RECORD = "config.json", "run.json"

VALIDATION_MAE, VALIDATION_DISTANCE = "validation_mae", "validation_distance"
VALIDATION_ERRORS = {VALIDATION_MAE: "validation MAE", VALIDATION_DISTANCE: "validation distance"}
"""A fit records one of the two: the second where some labels are intervals."""

GEI, FACE, SPEECH = "gei", "face", "speech"
ALIGNMENTS = ("eyes", "detect", "none")  # of faces
FACE_BOX = ("face_left", "face_top", "face_width", "face_height")  # columns, in pixels
UNLIKE = "unlike_training_data"  # the doubt that is a matter of degree
FEMALE, MALE = "female", "male"
TRAIN, VALIDATION, TEST = "train", "validation", "test"

PRECISIONS = ("auto", "float32", "bfloat16", "int8")  # the last only predicts
NARROW_PRODUCTS = "BF16_BF16_F32"  # as JAX names products of bfloat16 that are summed in float32
