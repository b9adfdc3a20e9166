"""Code that runs inside Docker images must parse on their Python, which may be older than MathVet's."""

import ast
from importlib.resources import files

import pytest

pytestmark = pytest.mark.no_database


@pytest.mark.parametrize(
    ("path", "version"),
    [
        ("verifiers/repair/verifier/equivalence.py", (3, 8)),
        ("verifiers/repair/verifier/test_state.py.txt", (3, 8)),
        ("evidence/notebook.py", (3, 10)),
        ("verifiers/reward_functions/harness.py", (3, 10)),
    ],
)
def test_source_parses_on_the_oldest_supported_python(path, version):
    tree = ast.parse(files("sandbox").joinpath(path).read_text(), feature_version=version)
    # Linters add `strict=` to zip() and map(), which accept it only from Python 3.10 and 3.14.
    assert "strict" not in {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}


def test_equivalence_does_not_evaluate_its_annotations():
    """`list[Any]` raises TypeError on Python 3.8."""
    assert (
        "\nfrom __future__ import annotations\n"
        in files("sandbox").joinpath("verifiers/repair/verifier/equivalence.py").read_text()
    )
