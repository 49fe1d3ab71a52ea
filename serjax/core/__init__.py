"""Pure JAX functions, which work inside your own `jit`, `vmap` and `scan`.

The public names are listed in `__init__.pyi` and load when first used, so importing the package starts nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
