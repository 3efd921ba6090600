"""Points editable installs of the user's checkout at the workspace. Python imports this on start."""

import importlib.machinery
import importlib.util
import os
import sys


def _reroot(path: str) -> str:
    checkout = os.environ.get("SUPERLOOP_CHECKOUT")
    real = os.path.realpath(path) + os.sep
    if not checkout or not real.startswith(checkout + os.sep):
        return path
    if real.startswith((os.path.realpath(sys.prefix) + os.sep, os.path.realpath(sys.base_prefix) + os.sep)):
        return path
    return os.path.normpath(os.environ["SUPERLOOP_WORKSPACE"] + real[len(checkout) :])


def _reroot_installs() -> None:
    sys.path[:] = [_reroot(entry) for entry in sys.path]
    for name, finder in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(finder, "MAPPING", {})
            packages.update({package: _reroot(path) for package, path in packages.items()})
            for paths in getattr(finder, "NAMESPACES", {}).values():
                paths[:] = [_reroot(path) for path in paths]


def _run_shadowed_hook() -> None:
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_reroot_installs()
_run_shadowed_hook()
