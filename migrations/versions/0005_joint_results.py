"""A result keeps what is needed to weigh its view with the breast's others, and what came of that."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("results", sa.Column("joint", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("results", sa.Column("summary", sa.JSON(), nullable=False, server_default="null"))
