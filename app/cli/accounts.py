"""`token` and `user`."""

from typing import Annotated, Literal

import typer

from app.cli.options import ACTOR, DataDir, open_site

users = typer.Typer(help="Manage accounts.", no_args_is_help=True)

Admin = Annotated[bool, typer.Option(help="An administrator, not only a reader.")]


def token(
    name: Annotated[str, typer.Argument(help="An account. A new name makes a reader with no password.")],
    days: Annotated[int, typer.Option(min=1, max=730, help="How long it lasts.")] = 90,
    data_dir: DataDir = None,
) -> None:
    """Print a new API token."""
    from app.access import accounts

    with open_site("if new", data_dir=data_dir).session.begin() as db:
        user = accounts.named(db, name) or accounts.create(db, name, None, actor=ACTOR)
        secret = accounts.add_token(db, user, "made on the command line", days, ACTOR)
    print(secret)


@users.command("list")
def list_users(data_dir: DataDir = None) -> None:
    """List the accounts."""
    from app.access import accounts

    with open_site("if new", data_dir=data_dir).session() as db:
        for user in accounts.everyone(db):
            print(f"{user.name}\t{user.role}")


@users.command()
def add(name: str, admin: Admin = False, data_dir: DataDir = None) -> None:
    """Make an account, asking for its password."""
    from app.access import accounts

    password = _ask_password()
    with open_site("if new", data_dir=data_dir).session.begin() as db:
        accounts.create(db, name, password, admin=admin, actor=ACTOR)


@users.command()
def password(name: str, data_dir: DataDir = None) -> None:
    """Set an account's password, and end its sessions and tokens."""
    from app.access import accounts

    new = _ask_password()
    with open_site("if new", data_dir=data_dir).session.begin() as db:
        accounts.set_password(db, accounts.existing(db, name), new, ACTOR)


@users.command("set")
def set_access(
    name: str,
    role: Annotated[Literal["reader", "administrator", "disabled"], typer.Argument()],
    data_dir: DataDir = None,
) -> None:
    """Change an account's role. Disabling it ends its sessions and tokens for good."""
    from app.access import accounts

    with open_site("if new", data_dir=data_dir).session.begin() as db:
        accounts.set_role(db, accounts.existing(db, name), role, ACTOR)


def _ask_password() -> str:
    return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
