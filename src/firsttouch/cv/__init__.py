"""scikit-learn splitters that keep what a test trade knew out of training."""

import lazy_loader

# The splitters load on first use, so that a study can cut its folds without importing scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
