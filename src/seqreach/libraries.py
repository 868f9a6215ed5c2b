"""Names from libraries that take seconds to import, for code that planning has to read.

A type checker sees the real classes. At run time they are only annotations.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["DataFrame", "ModelConfig", "Network", "Tensor", "Tokenizer", "torch"]

if TYPE_CHECKING:
    import torch
    from pandas import DataFrame
    from torch import Tensor
    from transformers import PreTrainedConfig as ModelConfig
    from transformers import PreTrainedModel as Network
    from transformers import PreTrainedTokenizerBase as Tokenizer
else:

    class _TorchOnFirstUse:
        def __getattr__(self, name):
            return getattr(import_module("torch"), name)

    torch = _TorchOnFirstUse()
    DataFrame = ModelConfig = Network = Tensor = Tokenizer = object
