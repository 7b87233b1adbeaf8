"""`make check-analysis`: instruction analysis against the CFI of whole libraries."""

import pytest

from truth.stepping import score_hidden_cfi


@pytest.mark.parametrize("library, most_wrong", [("libc.so.6", 0.001), ("libsqlite3.so.0", 0)])
def test_whole_library(library, most_wrong):
    """Some of libc's own CFI is wrong, and some of its code changes stacks."""
    score_hidden_cfi(library, stride=1, most_wrong=most_wrong)
