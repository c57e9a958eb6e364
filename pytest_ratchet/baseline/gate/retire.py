"""Giving baselines up."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.gate.names import Placed, split
from pytest_ratchet.baseline.gate.tree import in_folders


def retire(baselines: Sequence[Placed], reason: str) -> list[tuple[Placed, Path]]:
    """Waive and delete *baselines*, and the shared ones of a folder that has no test left.

    Returns each with the path of its waiver.
    """
    filed = []
    for each in [*baselines, *left_behind(baselines)]:
        if written := waivers.waive(each.home, each.baseline, None, reason):
            filed.append((each, written[0]))
        Path(each.name.path).unlink(missing_ok=True)
    return filed


def left_behind(baselines: Collection[Placed]) -> list[Placed]:
    """The shared baselines of the folders that have no test once *baselines* have left them."""
    leaving = {each.name.path for each in baselines}
    folders = {each.folder for each in baselines}
    tree = in_folders(folders)
    staying = tree.baselines.keys() - leaving
    folders -= {folder for folder, rest in map(split, staying) if not rest.startswith("shared/")}
    return tree.load([path for path in staying if split(path)[0] in folders])[0]
