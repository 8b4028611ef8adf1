from . import walkers as walkers
from .dataset import Dataset as Dataset
from .dataset import Sample as Sample
from .examples import Batch as Batch
from .examples import Batches as Batches
from .examples import Examples as Examples
from .examples import batches as batches
from .selection import load as load
