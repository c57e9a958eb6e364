"""Replaying a conversation from its file, beside vcrpy matching on the body."""

import json
import tempfile
import time
from pathlib import Path

import httpx
import vcr
from vcr.request import Request

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.integrations.cassettes import file, wire
from pytest_ratchet.integrations.cassettes.switch import switch
from pytest_ratchet.integrations.cassettes.tapes import Circumstances, Player, Recorder

URL = "http://127.0.0.1/v1/chat/completions"
HEADERS = {"content-type": "application/json"}
TEST = Circumstances((), lambda: Observation(started=time.time(), ended=time.time()))


def conversation(turns):
    fields = {f"field_{n}": {"type": "string", "description": "A field."} for n in range(5)}
    tools = [{"name": f"tool_{n}", "parameters": {"properties": fields}} for n in range(12)]
    messages = [{"role": "system", "content": "Follow the policy to the letter.\n" * 100}]
    for turn in range(turns):
        call = {"id": f"call_{turn}", "function": {"name": "tool_1", "arguments": '{"id": "A1"}'}}
        said = {"role": "assistant", "tool_calls": [call]}
        body = json.dumps({"model": "scripted", "messages": messages, "tools": tools}).encode()
        yield body, {"status": 200, "headers": HEADERS, "json": {"choices": [{"message": said}]}}
        result = json.dumps([{"flight": f"HAT{turn}{n}", "price": 120 + n} for n in range(8)])
        messages += [said, {"role": "tool", "tool_call_id": call["id"], "content": result}]


def measured(turns, folder, client):
    exchanges, recorder = list(conversation(turns)), Recorder(TEST, [])
    mine, theirs = folder / f"{turns}.json", folder / f"{turns}.yaml"
    with vcr.use_cassette(theirs) as cassette:
        for body, response in exchanges:
            for keep in (recorder.hear, cassette.append):
                keep(Request("POST", URL, body, HEADERS), wire.played(response))
    file.write(mine, recorder.cassette())

    def replay(context):
        with context:
            for body, _ in exchanges:
                client.post(URL, content=body, headers=HEADERS).json()

    def refuse(problem):
        raise AssertionError(problem)

    times = best_of(
        3,
        ours=lambda: replay(switch.to(Player(file.read(mine), TEST, refuse, fresh=set()))),
        peer=lambda: replay(vcr.use_cassette(theirs, record_mode="none", match_on=["uri", "body"])),
    )
    work = f"Replay {turns} requests ({sum(len(body) for body, _ in exchanges) // 1000:,} KB)"
    peer = f"vcrpy {duration(times['peer'])}"
    return Row(work, duration(times["ours"]), peer, ratio=f"{times['peer'] / times['ours']:.1f}x")


def rows():
    with tempfile.TemporaryDirectory() as folder, httpx.Client() as client:
        for turns in (5, 50):
            yield measured(turns, Path(folder), client)
