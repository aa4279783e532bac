"""Checks for optional dependencies."""

from importlib.util import find_spec
lazy from importlib.metadata import requires

from topicweave.utils.messages import InputError

MODULES_BY_EXTRA = {"app": ("starlette", "uvicorn"), "dask": ("distributed",), "images": ("PIL", "skimage")}


def require_extra(extra: str, purpose: str) -> None:
    """Raise ``InputError``, with the install command, if a module of ``extra`` is missing."""
    if all(map(find_spec, MODULES_BY_EXTRA[extra])):
        return
    # The packages are listed too, because an installation from a wheel or a git URL has no clone.
    requirements = (requirement.partition(";") for requirement in requires("topicweave") or ())
    packages = " ".join(f'"{name.strip()}"' for name, _, marker in requirements if marker.endswith(f"'{extra}'"))
    raise InputError(
        f'{purpose} needs the extra topicweave[{extra}]. Run `pip install ".[{extra}]"` in a clone, '
        f"or `pip install {packages}` anywhere."
    )
