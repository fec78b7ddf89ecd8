"""Stands in for the compiled core until that is built: Python prefers an extension module.

Tools that read only sources, such as import-linter, know from it that `stoker._core` is a module.
"""

raise ImportError("expected Stoker's extension module beside this file; run `make build`")
