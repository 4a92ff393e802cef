"""The built-in data sets: whatever the modules in `sources/` list in their `SOURCES`. No Polars at import."""

import importlib
import pkgutil

from ctrbench.data import sources
from ctrbench.data.source import Source

SOURCES: dict[str, Source] = {
    source.name: source
    for module in pkgutil.iter_modules(sources.__path__)
    for source in importlib.import_module(f"{sources.__name__}.{module.name}").SOURCES
}
BUILT_IN: dict[str, str] = {name: SOURCES[name].description for name in sorted(SOURCES)}
