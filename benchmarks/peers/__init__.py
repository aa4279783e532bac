"""Adapters for the packages that topicweave is compared with, one module each. All are optional."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata


@dataclass(frozen=True)
class Peer:
    """A package to compare with. ``find_version`` returns None if it is not installed."""

    name: str
    find_version: Callable[[], str | None]
    install_hint: str

    @classmethod
    def from_package(cls, name: str) -> Peer:
        def find_version() -> str | None:
            try:
                return metadata.version(name)
            except metadata.PackageNotFoundError:
                return None

        return cls(name, find_version, "pip install -e '.[bench]'")

    @cached_property
    def version(self) -> str | None:
        """The installed version, or None. The first access prints the reason for skipping a missing peer."""
        version = self.find_version()
        if version is None:
            print(f"Skipping {self.name}, which is not installed: {self.install_hint}", file=sys.stderr)
        return version
