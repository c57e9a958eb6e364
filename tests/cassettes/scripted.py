"""A scripted model behind a loopback server that speaks OpenAI's and Anthropic's APIs.

No real model is involved. The script checks the policy if the prompt says "policy", refunds, emails
the receipt if it has that tool, and then quotes the last tool result.
"""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMPRESSORS = {"gzip": gzip.compress, "rot": lambda body: body[::-1]}


class ScriptedModel(ThreadingHTTPServer):
    """``requests`` has each body that arrived. ``failures`` are the next answers' statuses."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.failures, self.encoding = [], [], None
        self.script = support
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


def support(body, headers):
    """A text, or a call as (tool, arguments)."""
    history = body.get("messages") or body["input"]
    results = [m.get("output") or m["content"] for m in history[1:] if _is_result(m)]
    results = [r if isinstance(r, str) else r[0]["content"] for r in results]
    order = re.search(r"A\d+", json.dumps(history[0]))[0]
    plan = ["check_policy"] * ("policy" in history[0]["content"]) + ["refund"]
    plan += ["email"] * ('"email"' in json.dumps(body["tools"]))
    if len(results) == len(plan):
        return f"Done: {results[-1]}"
    if (tool := plan[len(results)]) == "email":
        return tool, {"receipt": json.loads(results[-1])["receipt"]}
    return tool, {"order_id": order}


def _is_result(message):
    return message.get("role") in ("tool", "user") or message.get("type") == "function_call_output"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        model.requests.append(body)
        status, kind = model.failures.pop(0) if model.failures else 200, "application/json"
        text = json.dumps({"error": {"message": "scripted failure"}})
        if status == 200:
            api = {"completions": _chat, "responses": _responses, "messages": _anthropic}
            whole, events = api[self.path.split("?")[0].split("/")[-1]](
                model.script(body, self.headers)
            )
            text = json.dumps(whole)
            if body.get("stream"):
                text, kind = "".join(map(_event, events)), "text/event-stream"
        content = COMPRESSORS.get(model.encoding, bytes)(text.encode())
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(content)))
        self.send_header("set-cookie", "session=cookie-from-the-server; Path=/")
        self.send_header("openai-organization", "private-organisation")
        self.send_header("retry-after-ms", "1")
        if model.encoding:
            self.send_header("content-encoding", model.encoding)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


def _event(data):
    if data == "[DONE]":
        return "data: [DONE]\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _pieces(text):
    return re.findall(r"(?s).{1,5}", text)


def _chat(answer):
    if isinstance(answer, str):
        message, deltas = {"content": answer}, [{"content": piece} for piece in _pieces(answer)]
    else:
        name, arguments = answer[0], json.dumps(answer[1])
        call = {"id": f"call_{name}", "type": "function"}
        message = {"tool_calls": [call | {"function": {"name": name, "arguments": arguments}}]}
        parts = [call | {"function": {"name": name, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        deltas = [{"tool_calls": [{"index": 0} | part]} for part in parts]
    head, role = {"id": "chat", "created": 1, "model": "scripted"}, {"role": "assistant"}
    choices = [{"index": 0, "delta": delta} for delta in [role, *deltas]]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    chunks = [head | {"object": "chat.completion.chunk", "choices": [each]} for each in choices]
    choice = {"index": 0, "message": role | message, "finish_reason": "stop"}
    return head | {"object": "chat.completion", "choices": [choice]}, [*chunks, "[DONE]"]


def _responses(answer):
    if isinstance(answer, str):
        part = {"type": "output_text", "text": answer, "annotations": []}
        item = {"type": "message", "id": "item", "role": "assistant", "content": [part]}
        empty, kind, text = item | {"content": [part | {"text": ""}]}, "output_text", answer
    else:
        kind, text = "function_call_arguments", json.dumps(answer[1])
        item = {"type": "function_call", "id": "item", "call_id": f"call_{answer[0]}"}
        item |= {"name": answer[0], "arguments": text}
        empty = item | {"arguments": ""}
    whole = {"id": "response", "object": "response", "model": "scripted", "output": [item]}
    place = {"item_id": "item", "output_index": 0, "content_index": 0, "logprobs": []}
    events = [
        {"type": "response.created", "response": whole | {"output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        *({"type": f"response.{kind}.delta", "delta": piece} | place for piece in _pieces(text)),
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _anthropic(answer):
    if isinstance(answer, str):
        block, empty = {"type": "text", "text": answer}, {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer)]
    else:
        block = {"type": "tool_use", "id": f"call_{answer[0]}", "name": answer[0]}
        block, empty, pieces = block | {"input": answer[1]}, {"input": {}}, json.dumps(answer[1])
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(pieces)]
    usage = {"input_tokens": 10, "output_tokens": 5}
    whole = {"id": "message", "type": "message", "role": "assistant", "model": "scripted"}
    whole |= {"content": [block], "usage": usage}
    return whole, [
        {"type": "message_start", "message": whole | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block | empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
