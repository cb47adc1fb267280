"""Makes an editable install of another checkout import from the checkout in which the command runs.

Python imports this at start-up, after it has read the environment's .pth files.
"""

import importlib.machinery
import os
import sys


def is_within(path: str, folder: str) -> bool:
    return bool(folder) and (path + os.sep).startswith(folder + os.sep)


def moved(path: str) -> str:
    """This checkout's counterpart of a path among another checkout's sources."""
    here = os.environ.get("ANCHORS_CHECKOUT", "")
    others = os.environ.get("ANCHORS_OTHER_CHECKOUTS", "").split("\n")
    real = os.path.realpath(path)
    # One checkout may lie inside another.
    owner = max((top for top in [here, *others] if is_within(real, top)), key=len, default=here)
    if owner == here:
        return path
    # An interpreter that is installed below a checkout keeps its own library.
    for prefix in map(os.path.realpath, (sys.prefix, sys.base_prefix)):
        if prefix != owner and is_within(prefix, owner) and is_within(real, prefix):
            return path
    return here + real[len(owner) :]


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
