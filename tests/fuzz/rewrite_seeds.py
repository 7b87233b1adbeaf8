"""Seeds for rewrite_fuzz.c: the same recordings as for perfdata_fuzz.c."""

import runpy

runpy.run_module("perfdata_seeds")
