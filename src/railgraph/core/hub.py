"""Fetches a model's files from Hugging Face, and asks the network only if they are not here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path


def folder_of(repository: str, files: Iterable[str], is_whole: Callable[[Path], bool]) -> Path:
    """`files` are patterns. The cache may hold only the start of an interrupted download."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    wanted = [*files]
    # Folders hold exports for other engines, and a pattern's `*` would reach into them.
    unwanted = None if any("/" in one for one in wanted) else ["*/*"]

    def snapshot(*, cached: bool) -> Path:
        return Path(
            snapshot_download(
                repository, allow_patterns=wanted, ignore_patterns=unwanted, local_files_only=cached
            )
        )

    with contextlib.suppress(OSError):
        if is_whole(folder := snapshot(cached=True)):
            return folder
    with disable_progress_bars():
        return snapshot(cached=False)
