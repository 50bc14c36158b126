"""The second model, which says whether to take a signal, and its walk through time."""

import lazy_loader

# The default model needs no scikit-learn, which takes a second to import, so the estimators load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
