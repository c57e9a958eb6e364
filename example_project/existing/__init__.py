"""Agents that were written without the harness, and are attached to it by one line."""
