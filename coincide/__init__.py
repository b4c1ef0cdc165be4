"""What a table can support, by counting coincidences between its rows."""

from lazy_loader import attach_stub

from coincide.accessors import Accessor, is_verb, pipeable
from coincide.data.namespaces import add_namespace

# The names are listed in __init__.pyi, and each module is imported when it is first used.
_load, __dir__, __all__ = attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    found = _load(name)
    globals()[name] = pipeable(found) if is_verb(found) else found
    return globals()[name]


add_namespace(__name__, Accessor)
