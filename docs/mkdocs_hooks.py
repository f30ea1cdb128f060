"""Builds the manual with the repository's own layout, so that one link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).parent.parent
_PUBLISHED = (
    *("README.md", "CHANGELOG.md", "LICENSE", "docs/**/*.md", "docs/*.jpg"),
    *("benchmarks/*.py", "configs/*.toml", "examples/*.*"),
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The theme's files, and ours by their paths from the repository's root."""
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path.relative_to(_ROOT) for pattern in _PUBLISHED for path in _ROOT.glob(pattern))
    ours = [
        File(path.as_posix(), str(_ROOT), config.site_dir, config.use_directory_urls)
        for path in sorted(paths)
    ]
    return Files([*ours, *theme])
