"""Adding a namespace to the frames of each library, whether it is imported before us or after."""

from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook


def add_namespace(name: str, namespace: type) -> None:
    """Make `frame.<name>` return `namespace(frame)`. No frame library is imported for it."""

    def to_pandas(pandas: Any) -> None:
        pandas.api.extensions.register_dataframe_accessor(name)(namespace)

    def to_polars(polars: Any) -> None:
        polars.api.register_dataframe_namespace(name)(namespace)
        polars.api.register_lazyframe_namespace(name)(namespace)

    def to_dask(frames: Any) -> None:
        import_module(f"{frames.__name__}.extensions").register_dataframe_accessor(name)(namespace)

    register_post_import_hook(to_dask, "dask.dataframe")
    register_post_import_hook(to_pandas, "pandas")
    register_post_import_hook(to_polars, "polars")
