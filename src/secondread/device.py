"""Whether there is a graphics card to work on."""

import shutil
import sys
from importlib.util import find_spec


def has_cuda() -> bool:
    """PyTorch takes seconds to import, so it is asked only where NVIDIA's driver shows. An older one than
    the extra `deep` installs lacks calls that we make."""
    if "torch" not in sys.modules and not (find_spec("torch") and shutil.which("nvidia-smi")):
        return False
    import torch

    return torch.__version__ >= "2.9" and torch.cuda.is_available()
