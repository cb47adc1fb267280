"""Makes editable installs of the worktree import from the kept copy instead.

Python imports this at start-up, after it has read the environment's .pth files.
"""

import importlib.machinery
import os
import sys


def moved(path: str) -> str:
    """The copy's counterpart of a path among the worktree's sources."""
    worktree = os.environ.get("ANCHORS_WORKTREE", "")
    real = os.path.realpath(path)
    if not worktree or not (real + os.sep).startswith(worktree + os.sep):
        return path
    # An interpreter that is installed below the worktree keeps its own library.
    for prefix in map(os.path.realpath, (sys.prefix, sys.base_prefix)):
        if prefix.startswith(worktree + os.sep) and real.startswith(prefix + os.sep):
            return path
    return os.environ["ANCHORS_COPY"] + real[len(worktree) :]


def redirect() -> None:
    sys.path[:] = [moved(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: moved(path) for package, path in mapping.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)
    for finder in sys.meta_path:
        redirections = getattr(finder, "_redirections", {})
        redirections.update({package: moved(path) for package, path in redirections.items()})


def run_shadowed() -> None:
    """Runs the sitecustomize that this one stands in front of."""
    here = os.path.dirname(__file__)
    spec = importlib.machinery.PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        shadowed = type(sys)(__name__)
        shadowed.__file__ = spec.origin
        spec.loader.exec_module(shadowed)


redirect()
run_shadowed()
