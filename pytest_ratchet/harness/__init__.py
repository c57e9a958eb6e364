"""The runtime that agents call their tools through."""
