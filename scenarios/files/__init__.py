"""Readers of users' graphs, tables, matrices and traces."""
