"""Describes and clears the cache, for `taming cache`."""

from typing import Any

from taming.compiler.llvm.code_cache import distrust
from taming.errors import InputError
from taming.support.cache_files import CODE_FOLDER, cache_folder, entries, size_limit, trim
from taming.support.outcome import Outcome


def describe_cache(clear: bool) -> Outcome:
    """Return where the cache is and what it holds, after emptying it if `clear` is set."""
    cache, limit = cache_folder(), size_limit()
    if clear:
        try:
            trim(cache, 0)
        except OSError as error:
            raise InputError(
                f"Cannot remove {error.filename}: {error.strerror}. Check its folder's permissions."
            ) from None
    summary: dict[str, Any] = {"folder": str(cache), "limit_bytes": limit}
    lines = [f"The cache is {cache}. Its limit is {limit / 1e6:g} MB (TAMING_CACHE_MB)."]
    for name, folder in {"machine_code": cache / CODE_FOLDER, "closed_forms": cache}.items():
        sizes = [status.st_size for status in entries(folder).values()]
        summary[name] = {"entries": len(sizes), "bytes": sum(sizes)}
        title = name.replace("_", " ").capitalize()
        lines.append(f"{title}: {len(sizes):,} entries, {sum(sizes) / 1e6:.1f} MB.")
    summary["distrust"] = reason = distrust(cache)
    if reason:
        lines.append(
            f"Machine code is neither kept nor loaded, because {reason}. Set TAMING_CACHE_DIR to "
            "a folder of your own, or run chmod go-w on that one."
        )
    return Outcome(summary, lines=lines)
