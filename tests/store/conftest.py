from tests.store.fixtures import address, postgres, store  # noqa: F401
