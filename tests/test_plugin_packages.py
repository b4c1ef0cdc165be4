"""The packages in plugins/ stand on the public names alone."""

import ast
from pathlib import Path

import pytest

import coincide

PACKAGES = sorted((Path(__file__).parent.parent / "plugins").glob("coincide-*"))


def names_used(source):
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        match node:
            case ast.Import(names):
                yield from (name.name for name in names)
            case ast.ImportFrom(module, names):
                yield from (f"{module}.{name.name}" for name in names)
            case ast.Attribute(ast.Name("coincide"), name):
                yield f"coincide.{name}"


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
class TestPackage:
    def test_it_is_found_by_its_entry_point(self, package):
        assert package.name in {offer.plugin for offer in coincide.plugins()}

    def test_it_uses_only_public_names(self, package):
        used = {name for source in package.glob("coincide_*/*.py") for name in names_used(source)}
        ours = {name.removeprefix("coincide.") for name in used if name.startswith("coincide.")}
        assert ours and ours <= set(coincide.__all__)
