"""Runs each cmocka program, so that one report counts all tests."""

import pytest
from harness import BUILD, TESTS, run


@pytest.mark.parametrize("name", sorted(path.stem for path in (TESTS / "unit").glob("*_test.c")))
def test_program(name):
    run(BUILD / "tests" / "unit" / name)
