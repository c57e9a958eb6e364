"""Show the baselines holding, and then, in a scratch copy, a regression that update refuses."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TEST = "tests/test_support.py::TestRefunds::test_recent_order"
POLICY_CHECK = """\
    if "check_policy" not in known:
        return _call("check_policy", order_id=order_id)
    if not known["check_policy"]["refundable"]:
        return _say(f"I cannot refund order {order_id}: {known['check_policy']['reason']}.")
"""


def pytest(project: Path, *args: str, expect: int) -> None:
    """Run pytest in view, and stop the demo unless it ends with the expected exit code."""
    print(f"$ {shlex.join(['pytest', *args])}", flush=True)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-rN", "-p", "no:asyncio", *args]
    if (code := subprocess.run(command, cwd=project).returncode) != expect:
        sys.exit(f"The demo went wrong: pytest exited with {code}, not {expect}.")


def baselines(project: Path) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in project.glob("tests/__ratchet__/**/*.json")}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "example_project")
        shutil.copytree(HERE, project, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        locked = baselines(project)

        print("1. The committed baselines hold. The agent's model is scripted.\n")
        pytest(project, expect=0)

        print("\n2. In a scratch copy, the agent stops checking the refund policy.")
        print("   Its answer is the same, so the test's own assert still passes.\n")
        model = project / "support" / "model.py"
        model.write_text(model.read_text("utf-8").replace(POLICY_CHECK, ""), "utf-8")
        pytest(project, TEST, expect=1)

        print("\n3. A snapshot tool would now be updated, and go green. The ratchet refuses.\n")
        pytest(project, TEST, "--ratchet-update", expect=1)
        if baselines(project) != locked:
            sys.exit("The demo went wrong: update changed a baseline.")
        print("\nEvery baseline is byte for byte as it was. The only way back is --ratchet-accept,")
        print("which writes a waiver with a reason for a reviewer to read.")


if __name__ == "__main__":
    main()
