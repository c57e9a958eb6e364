"""Hooks: functions that see, and may change, a call at eight points of its life."""

from pytest_ratchet.harness.hooks.chain import Hook, HookCall, Hooks, Phase, hook

__all__ = ["Hook", "HookCall", "Hooks", "Phase", "hook"]
