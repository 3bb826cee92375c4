"""Opening the database: the little that differs between SQLite and PostgreSQL is here."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from dicom_node.jobs.tables import FORMAT_VERSION, metadata, store_format
from dicom_node.spool import Spool, StoreError

_TIMEOUT_SECONDS = 30
_CREATION_LOCK = 0x4C55534E  # any number that other users of the PostgreSQL database do not lock


def open_database(url: str | None, spool: Spool) -> Engine:
    """The database at `url`, or else SQLite in the data folder; its tables are made if need be."""
    try:
        engine = postgresql_engine(url) if url else _sqlite(spool.root / "jobs.sqlite")
        with engine.begin() as db:
            _check_format(db, spool)
    except DBAPIError as error:
        raise StoreError(f"The database cannot be opened: {error.orig}") from error
    except OSError as error:
        raise StoreError(f"The database cannot be opened: {error}") from error
    return engine


def insert(db: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def postgresql_engine(url: str) -> Engine:
    return create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 1000 * _TIMEOUT_SECONDS},
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=16,
        hide_parameters=True,
    )


def _sqlite(path: Path) -> Engine:
    path.touch(mode=0o600)  # SQLite gives its journal the same mode
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _TIMEOUT_SECONDS, "isolation_level": "IMMEDIATE"},
        pool_size=8,
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")  # readers never hold up a C-STORE
        connection.execute("PRAGMA synchronous = FULL")  # a commit outlives a power cut
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _check_format(db: Connection, spool: Spool) -> None:
    if not db.dialect.has_table(db, store_format.name):
        _create(db, spool)
    version, spool_id = db.execute(select(store_format)).one()
    if version != FORMAT_VERSION:
        raise StoreError(
            f"The database has format {version}, and this lusnode reads format {FORMAT_VERSION}. "
            "Run the release that wrote it, or a later one."
        )
    if spool_id != spool.id:
        raise StoreError(
            f"The database belongs to another data folder than {spool.root}. A node and its "
            "workers must share one data folder, and each node needs a database of its own."
        )


def _create(db: Connection, spool: Spool) -> None:
    # A node and its workers may all be starting for the first time.
    if db.dialect.name == "sqlite":
        db.execute(text("BEGIN IMMEDIATE"))
    else:
        db.execute(text(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"))
    metadata.create_all(db)
    row = {"version": FORMAT_VERSION, "spool_id": spool.id}
    db.execute(insert(db, store_format).on_conflict_do_nothing(), row)
