"""What tests share is locked once: each tool's contract, the hook chain, the hard constraints.

Each has a baseline of its own, and a test's ``uses`` lock lists the ones that it relies on. So a
thing is known by the tests that use it, and not by a name or a module, which can change or clash.
"""

from pytest_ratchet.baseline.shared.settling import Outcome, settle
from pytest_ratchet.baseline.shared.things import Use

__all__ = ["Outcome", "Use", "settle"]
