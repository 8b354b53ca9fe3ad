"""The workspace for tables."""

from gmmstudio.ui.table.workspace import TableWorkspace as WORKSPACE

__all__ = ["WORKSPACE"]
