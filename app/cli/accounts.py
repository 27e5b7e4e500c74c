"""`token` and `user`."""

from typing import Annotated, Literal

import typer

from app.cli.options import DataDir, open_site

users = typer.Typer(help="Manage accounts.", no_args_is_help=True)

ACTOR = "(command line)"
Admin = Annotated[bool, typer.Option(help="An administrator, not only a reader.")]


def token(
    name: Annotated[str, typer.Argument(help="An account. A new name makes a reader with no password.")],
    data_dir: DataDir = None,
) -> None:
    """Print a new API token."""
    from app.access import accounts, audit, credentials

    with open_site(data_dir=data_dir).session.begin() as db:
        user = accounts.named(db, name) or accounts.create(db, name, None)
        secret = credentials.issue(db, "token", user, "made on the command line")
        audit.record(db, ACTOR, f"made an API token for {user.name}")
    print(secret)


@users.command("list")
def list_users(data_dir: DataDir = None) -> None:
    """List the accounts."""
    from app.access import accounts

    with open_site(data_dir=data_dir).session() as db:
        for user in accounts.everyone(db):
            print(f"{user.name}\t{user.role}")


@users.command()
def add(name: str, admin: Admin = False, data_dir: DataDir = None) -> None:
    """Make an account, asking for its password."""
    from app.access import accounts, audit

    password = _ask_password()
    with open_site(data_dir=data_dir).session.begin() as db:
        audit.record(db, ACTOR, f"created the account {accounts.create(db, name, password, admin=admin).name}")


@users.command()
def password(name: str, data_dir: DataDir = None) -> None:
    """Set an account's password, and sign it out everywhere."""
    from app.access import accounts, audit

    new = _ask_password()
    with open_site(data_dir=data_dir).session.begin() as db:
        accounts.set_password(db, accounts.existing(db, name), new)
        audit.record(db, ACTOR, f"reset the password of {name}")


@users.command("set")
def set_access(
    name: str,
    role: Annotated[Literal["reader", "administrator", "disabled"], typer.Argument()],
    data_dir: DataDir = None,
) -> None:
    """Change an account's role. A disabled account's sessions and tokens stop working."""
    from app.access import accounts, audit

    with open_site(data_dir=data_dir).session.begin() as db:
        accounts.set_role(db, accounts.existing(db, name), role)
        audit.record(db, ACTOR, f"changed the account {name}")


def _ask_password() -> str:
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
