"""What a table can support, by counting coincidences between its rows."""

from lazy_loader import attach_stub

# The names are listed in __init__.pyi, and each module is imported when it is first used.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
