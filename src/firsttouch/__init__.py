"""Triple-barrier labels, meta-labeling, and an honest answer to whether the filter helped."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so importing the package is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
