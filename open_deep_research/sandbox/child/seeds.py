"""Fixed seeds, so that the same code gives the same result when a run is replayed."""

import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_SEED = 0


def fix() -> None:
    random.seed(_SEED)
    # Importing numpy only to seed it would slow the start of every sandbox.
    sys.meta_path.insert(0, _NumpyFinder())


class _NumpyFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "numpy.random" else None
        if spec and spec.origin:
            spec.loader = _SeedingLoader(name, spec.origin)
        return spec


class _SeedingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.seed(_SEED)
        # Where `default_rng()` gets its entropy.
        module.bit_generator.randbits = random.Random(_SEED).getrandbits
