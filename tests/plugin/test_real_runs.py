import pytest

SOURCE = """
    import json, pytest
    RUNS = json.load(open({path!r}, encoding="utf-8"))
    WRITES = ("book_", "cancel_", "send_", "update_")

    @pytest.mark.ratchet(match={match!r})
    @pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{{run['task_id']}}-{{run['trial']}}")
    def test_run(ratchet, run):
        tools = {{message["name"] for message in run["traj"] if message["role"] == "tool"}}
        reads = {{name for name in tools if not name.startswith(WRITES)}}
        ratchet.observe(run["traj"], reads=reads, failed=lambda text: text.startswith("Error"))
"""


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_200_real_runs_lock_and_then_hold(project, shared_data, match):
    path = str(shared_data / "tau-bench" / "gpt-4o-airline.json")
    project.write("test_airline.py", SOURCE.format(path=path, match=match))
    project.pytest("--ratchet-update").expect(0, "200 baselines written")
    project.pytest().expect(0, "ratchet: 200 held")
