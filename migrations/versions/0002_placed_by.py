"""A finding can be placed in the atlas of a model other than the one that found it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # A default spares SQLite from rebuilding the table, which would cascade to the rows that refer to it.
    op.add_column("findings", sa.Column("placed_by", sa.String(), nullable=False, server_default=""))
    op.execute("UPDATE findings SET placed_by = (SELECT bundle FROM results WHERE results.id = findings.result_id)")
