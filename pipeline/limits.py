"""The largest input that is read. Anything past a limit is refused, and the reason names it."""

MAX_PIXELS = 250 * 10**6
MAX_SIDE = 65_535  # JPEG's own. Resizing needs memory by the side, however small the area.
MAX_FILE_BYTES = 200 * 10**6
MAX_FRAME_BOXES = 20_000
MAX_ARCHIVE_BYTES = 50 * 10**9
MAX_ARCHIVE_FILES = 1_000_000
# Photos hardly compress, so an archive that grows this much holds something else.
MAX_ARCHIVE_GROWTH = 100


def too_many_bytes(size: int) -> str:
    return f"{size / 10**6:,.0f} MB is past the limit of {MAX_FILE_BYTES // 10**6} MB a file"
