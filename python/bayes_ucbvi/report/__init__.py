"""Findings for a person to read: a page that works offline, or a workbook."""

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.files.outputs import check_file
from bayes_ucbvi.report.findings import Findings

__all__ = ["Findings", "write"]


def write(findings: Findings, path: StrPath | None) -> str:
    """Return the page, and write it to `path`. One that ends in `.xlsx` gets the workbook."""
    from bayes_ucbvi.report import page, workbook

    suffix = None if path is None else check_file(path).suffix.lower()
    if suffix not in (None, ".xlsx", ".html", ".htm"):
        raise InputError(f"a report's name must end in .html or .xlsx, not {str(path)!r}")
    html = page.render(findings)
    if path is not None and suffix == ".xlsx":
        workbook.write(findings, path)
    elif path is not None:
        with atomic_write(path) as file:
            file.write(html.encode(errors="backslashreplace"))
    return html
