"""MkDocs hooks for links that leave `docs/`, such as those to examples, which work on GitHub.

Each file that is linked to joins the site under `repository/`, and source code becomes a page.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")
LANGUAGES = {".py": "python", ".cpp": "cpp", ".hpp": "cpp", ".toml": "toml", "": "text"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    def relinked(text: str, source: Path, uri: str) -> str:
        def link(found: re.Match[str]) -> str:
            target = (source.parent / found[0]).resolve()
            if not (target.exists() and target.is_relative_to(ROOT)):
                return found[0]  # for MkDocs to report
            return posixpath.relpath(included(target), posixpath.dirname(uri) or ".")

        return LINK.sub(link, text)

    def included(target: Path) -> str:
        name = target.relative_to(ROOT).as_posix()
        if name.startswith("docs/"):
            return name.removeprefix("docs/")
        is_code = target.suffix in LANGUAGES
        uri = f"repository/{name.lstrip('.').replace('README', 'read-me')}{'.md' * is_code}"
        if files.get_file_from_path(uri) is None:
            files.append(file := File.generated(config, uri, content=""))
            if target.is_dir():
                names = sorted(path.name for path in target.glob("[!._]*"))
                file.content_string = f"# `{name}`\n\n" + "".join(f"- `{n}`\n" for n in names)
            elif is_code:
                code = f"````{LANGUAGES[target.suffix]}\n{target.read_text('utf-8')}````\n"
                file.content_string = f"# `{name}`\n\n{code}"
            elif target.suffix == ".md":
                file.content_string = relinked(target.read_text("utf-8"), target, uri)
            else:
                file.content_bytes = target.read_bytes()
        return uri

    for page in list(files.documentation_pages()):
        source = ROOT / "docs" / page.src_uri
        page.content_string = relinked(page.content_string, source, page.src_uri)
    return files
