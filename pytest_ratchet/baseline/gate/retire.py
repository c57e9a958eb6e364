"""Giving baselines up."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.gate.names import Placed
from pytest_ratchet.baseline.gate.tree import in_folders
from pytest_ratchet.baseline.shared import folders


def retire(baselines: Sequence[Placed], reason: str) -> list[tuple[Placed, Path, waivers.Waiver]]:
    """Waive and delete *baselines*, and the shared ones that have no test left.

    Returns each with its waiver's path, and the waiver.
    """
    filed = []
    for each in [*baselines, *left_behind(baselines)]:
        if written := waivers.waive(each.home, each.baseline, None, reason):
            filed.append((each, *written))
        Path(each.name.path).unlink(missing_ok=True)
    gone = {Path(each.name.path) for each in baselines}
    for home in {each.home for each in baselines}:
        for path, owner in kept_beside(home):
            if owner in gone:
                path.unlink()
    return filed


def kept_beside(home: Path) -> list[tuple[Path, Path]]:
    """The files of a ``__ratchet__`` folder that are not baselines, such as recordings.

    Each comes with the path of the baseline that it is named after, should there be one.
    """
    found = (path for path in home.glob("*/**/*") if home / "shared" not in path.parents)
    return [(path, home / f"{path.stem}.json") for path in found if path.is_file()]


def left_behind(baselines: Collection[Placed]) -> list[Placed]:
    """The shared baselines of the folders in which no test shares once *baselines* have left."""
    leaving = {Path(each.name.path) for each in baselines}
    kept = {each.shared_in for each in baselines}
    tree = in_folders(each for each in kept if not folders.has_sharers(Path(each), leaving))
    staying, _ = tree.load([path for path in tree.baselines if Path(path) not in leaving])
    return [each for each in staying if each.baseline.shared]
