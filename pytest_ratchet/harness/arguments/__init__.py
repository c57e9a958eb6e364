"""From what a model sent to what a tool receives: parse, repair, normalise and validate."""

from pytest_ratchet.harness.arguments.parsing import parse
from pytest_ratchet.harness.arguments.signature import Arguments, Signature

__all__ = ["Arguments", "Signature", "parse"]
