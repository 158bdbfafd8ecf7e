"""The sizes past which a file is refused. Each is well above what shops export."""

MEGABYTE = 1 << 20

FIELD_BYTES = 4 * MEGABYTE
ROW_BYTES = 16 * MEGABYTE
COLUMNS = 4096
EXPANSION = 500  # times its own size, once a compressed file has given more than the next figure
FREE_EXPANSION_BYTES = 64 * MEGABYTE
WORKBOOK_BYTES = 1024 * MEGABYTE  # unpacked: a sheet is parsed whole
WORKBOOK_CELLS = 30_000_000
JSON_DOCUMENT_BYTES = 256 * MEGABYTE  # one JSON array is parsed whole; JSON Lines has no such limit
IMAGE_BYTES = 64 * MEGABYTE
IMAGE_PIXELS = 80_000_000
IMAGE_SECONDS = 20.0  # to fetch one

BATCH_BYTES = 16 * MEGABYTE
BATCH_CELLS = 500_000  # where each cell is a Python object on its way to a frame


def megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"
