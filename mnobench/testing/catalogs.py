"""Conformance checks for cards, suites and formulas, and for a package that fails to load."""

from contextlib import suppress

from mnobench.errors import MissingData
from mnobench.suite.plan import make_plan
from mnobench.testing.group import Group, require
from mnobench.testing.probes import Opaque


class CardChecks(Group):
    def declaration(self) -> None:
        """A card needs an installed `family`, and valid sizes and settings."""
        suite = {"datasets": [self.entry.name], "models": [Opaque], "bounds": []}
        with suppress(MissingData):  # a check downloads nothing
            make_plan(suite, self.bench.registry)


class SuiteChecks(Group):
    def declaration(self) -> None:
        """Every name in a suite must be installed, and every key valid."""
        self.bench.registry.find("suite", self.entry.name)
        with suppress(MissingData):
            make_plan(str(self.entry.file), self.bench.registry)


class FormulaChecks(Group):
    def declaration(self) -> None:
        """The target of a formula is a function, given as `module:function`."""
        target = self.bench.registry.find("formula", self.entry.name).load()
        require(callable(target), "not callable")


class BrokenPackage(Group):
    def loading(self) -> None:
        """Its entry point must import, and its hooks carry `@hookimpl` and return lists."""
        require(False, self.bench.registry.broken.get(self.entry.name, "it offers nothing"))
