"""The most that one upload may hold. A four-view study is about 110 MB."""

MAX_UPLOAD_BYTES = 4 * 2**30
"""Both as sent and once its zips are expanded."""
MAX_FILE_BYTES = 256 * 2**20
MAX_FILES = 1000
