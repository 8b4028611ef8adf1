"""What a PyTorch user would write for `odr predict`: load GL-CNN's weights, answer one GEI.

python -m benchmarks.torch_predict MODEL.pt GEI.png YOUNGEST_AGE
"""

import sys

import numpy as np
import torch
from PIL import Image

if __name__ == "__main__":
    network = torch.load(sys.argv[1], weights_only=False, mmap=True).eval()
    pixels = torch.tensor(np.array(Image.open(sys.argv[2])))[None, :, :, None]
    with torch.inference_mode():
        print(f"{float(sys.argv[3]) + int((network(pixels) > 0).sum()):g}")
