"""One store on SQLite and PostgreSQL.

Queries are plain functions of a SQLAlchemy connection, and `Database` decides where and how they run.
"""
