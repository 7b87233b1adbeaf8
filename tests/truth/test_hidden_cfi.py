"""`make check-analysis`: instruction analysis against the CFI of whole libraries."""

import pytest

from truth.stepping import score_hidden_cfi


@pytest.mark.parametrize("library", ["libc.so.6", "libsqlite3.so.0"])
def test_whole_library(library):
    score_hidden_cfi(library, stride=1)
