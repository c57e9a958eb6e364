"""A run's final output, and the values that a test locks by name."""

from pytest_ratchet.baseline.kinds.kind import Kind, must_stay

OUTPUT = Kind(
    lambda old, new, terms: must_stay("output", old, new, terms),
    lambda run: run.output,
    exact=True,
    masked=True,
)
VALUE = Kind(lambda old, new, terms: must_stay(terms.subject, old, new, terms), masked=True)
