from .augmentation import Augmentation as Augmentation
from .step import TrainState as TrainState
from .step import init_state as init_state
from .step import make_loss_fn as make_loss_fn
from .step import make_predict_step as make_predict_step
from .step import make_train_step as make_train_step
