"""A guarded state machine around any agent."""

from pytest_ratchet.harness.flows.flow import Flow
from pytest_ratchet.harness.flows.journey import Escalation, Journey, Move
from pytest_ratchet.harness.flows.stages import Edge, Stage

__all__ = ["Edge", "Escalation", "Flow", "Journey", "Move", "Stage"]
