"""Find heads in depth images and point clouds, count people, and fit spheres to scans."""

import lazy_loader

__version__ = "0.1.0"

# The exports of __init__.pyi load on first use: numba and scikit-learn each take longer to import than --help may.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
