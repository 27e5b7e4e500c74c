"""Lost files, corrections, masks over burnt-in text, and credentials that end."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    def owner(name: str, kind: type[sa.String | sa.Integer], table: str) -> sa.Column[object]:
        return sa.Column(name, kind(), sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, index=True)

    op.create_table(
        "lost_files",
        sa.Column("id", sa.Integer(), primary_key=True),
        owner("case_id", sa.String, "cases"),
        sa.Column("key", sa.String(), nullable=False, index=True),
        sa.Column("name_digest", sa.String(), nullable=False),
        sa.Column("message", sa.String(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "corrections",
        sa.Column("id", sa.Integer(), primary_key=True),
        owner("case_id", sa.String, "cases"),
        owner("image_id", sa.Integer, "images"),
        sa.Column("header", sa.JSON(), nullable=False),
        sa.Column("dicom_name", sa.String(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.add_column("cases", sa.Column("corrected_name", sa.String(), nullable=False, server_default=""))
    op.add_column("images", sa.Column("redaction", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index("ix_images_status", "images", ["status"])
    op.add_column("users", sa.Column("password_set", sa.DateTime()))
    op.add_column("credentials", sa.Column("expires", sa.DateTime()))
    op.execute("DELETE FROM credentials WHERE user_id IN (SELECT id FROM users WHERE disabled)")
    _find_lost_files()


def _find_lost_files() -> None:
    """They were listed only among the files that an upload left out."""
    connection, cases = op.get_bind(), sa.table("cases", sa.column("id"), sa.column("skipped", sa.JSON()))
    lost = sa.table("lost_files", *map(sa.column, ("case_id", "key", "name_digest", "message")))
    for case_id, skipped in connection.execute(sa.select(cases)).all():
        for number, message in enumerate(skipped):
            if " is damaged " in message or " is empty (0 bytes)" in message:
                row = {"case_id": case_id, "key": f"{case_id}-{number}", "name_digest": "", "message": message}
                connection.execute(lost.insert().values(row))
