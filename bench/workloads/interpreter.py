"""Keeps CPython busy, in the interpreter and in its C modules, for a number of CPU seconds."""

import ast
import difflib
import json
import re
import sys
import time
from pathlib import Path

source = Path(difflib.__file__).read_text()
while time.process_time() < float(sys.argv[1]):
    words = sorted(re.findall(r"\w+", source), key=str.lower)
    nodes = [{"kind": type(node).__name__, "fields": list(node._fields)}
             for node in ast.walk(ast.parse(source))]
    json.loads(json.dumps(nodes, indent=1))
    difflib.SequenceMatcher(None, words[:1500], words[300:1800]).ratio()
