"""Fail if modules import each other in a circle, even from inside a function.

import-linter orders the folders. This also covers the files within one, and a folder's `__init__.py`.
"""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp

graph = grimp.build_graph("darkpy", exclude_type_checking_imports=True, cache_dir=None)
importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
try:
    TopologicalSorter(importers).prepare()
except CycleError as error:
    sys.exit(f"A circle of imports: {' -> '.join(error.args[1])}")
