"""``python -m pytest_ratchet`` is the ``ratchet`` command."""

from pytest_ratchet.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
