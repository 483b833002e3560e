"""report.html is one file that holds its data, its scripts and its style, and fetches nothing."""

from tilesim.report.page.document import write_page

__all__ = ["write_page"]
