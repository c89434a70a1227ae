"""Build labelled print/capture face datasets. The verbs are those of the command line."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so `import pcdata` loads nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
