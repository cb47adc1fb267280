"""A model server on loopback that replays a script, for coding agents' own programs to talk to.

    scripted_model.py PORT FOLDER [CERTIFICATE KEY]

Each line of FOLDER/NAME.script is one reply: `{"tool": NAME, "input": INPUT}`, or a string to say. After
`null` or the last line, the model says that it is done.
A conversation gets the script whose NAME the first prompt has as `[NAME]`, and its
latest request is kept in FOLDER/NAME.request. It speaks the protocols of Anthropic, OpenAI and Gemini.
"""

import json
import re
import ssl
import sys
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
DONE = "Done."


@dataclass
class ToolCall:
    tool: str
    input: Any
    namespace: str | None = None


def next_reply(folder: Path, request: Json) -> ToolCall | str:
    # Agents also ask for titles and summaries, and offer no tools then.
    if not request.get("tools"):
        return DONE
    conversation = json.dumps(request.get("messages") or request.get("input") or request.get("contents"))
    names = [name for name in re.findall(r"\[(\w+)\]", conversation) if (folder / f"{name}.script").exists()]
    if not names:
        return DONE
    (folder / f"{names[0]}.request").write_text(json.dumps(request, indent=1, ensure_ascii=False))
    script = folder / f"{names[0]}.script"
    first, _, rest = script.read_text().partition("\n")
    script.write_text(rest)
    step = json.loads(first or "null")
    return ToolCall(**step) if isinstance(step, dict) else step or DONE


def anthropic_events(call: ToolCall | str, model: str) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": call}
    if isinstance(call, ToolCall):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
    stop_reason = "tool_use" if isinstance(call, ToolCall) else "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_events(call: ToolCall | str) -> list[Json]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": call}]}
    if isinstance(call, ToolCall):
        item = {"call_id": f"call_{uuid.uuid4().hex}", "name": call.tool, "namespace": call.namespace}
        if isinstance(call.input, str):
            item |= {"type": "custom_tool_call", "input": call.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.input)}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def gemini_events(call: ToolCall | str) -> list[Json]:
    part: Json = {"text": call}
    if isinstance(call, ToolCall):
        part = {"functionCall": {"name": call.tool, "args": call.input}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        folder = Path(sys.argv[2])
        route = self.path.partition("?")[0]
        if route.endswith("/messages"):
            events = anthropic_events(next_reply(folder, request), request["model"])
        elif route.endswith("/responses"):
            events = openai_events(next_reply(folder, request))
        elif route.endswith(":streamGenerateContent"):
            events = gemini_events(next_reply(folder, request))
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    if len(sys.argv) > 3:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[3], sys.argv[4])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
