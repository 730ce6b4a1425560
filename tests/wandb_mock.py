"""A loopback stand-in for W&B's server, with just enough for `wandb sweep`, `wandb agent` and online runs."""

import gzip
import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

from ruamel.yaml import YAML

PROJECT = {"id": "p", "name": "camprobe", "entity": {"id": "e", "name": "lab"}}


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.sweep, self.waiting, self.given = "", [], {}
        self.runs = defaultdict(lambda: {"summary": {}, "exit_codes": [], "resumed": False})
        self.traffic = b""

    def answer(self, operation, variables):
        if operation == "UpsertSweep":
            self.sweep = variables["config"]
            parameters = YAML(typ="safe").load(self.sweep)["parameters"]
            axes = (own.get("values") or [own["min"]] for own in parameters.values())
            self.waiting = [dict(zip(parameters, point, strict=True)) for point in product(*axes)]
            return {"upsertSweep": {"sweep": {"name": "sweep1", "project": PROJECT}, "configValidationWarnings": []}}
        if operation == "SweepWithRuns":
            sweep = {"id": "s", "name": "sweep1", "state": "RUNNING", "config": self.sweep, "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        if operation == "CreateAgent":
            return {"createAgent": {"agent": {"id": "agent1"}}}
        if operation == "Heartbeat":
            return {"agentHeartbeat": {"agent": {"id": "agent1"}, "commands": json.dumps(self.commands(variables))}}
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            if variables.get("config"):
                self.runs[name]["config"] = json.loads(variables["config"])
            bucket = {"id": name, "name": name, "displayName": name, "project": PROJECT, "historyLineCount": 0}
            bucket["sweepName"] = "sweep1" if name in self.given else None
            return {"upsertBucket": {"bucket": bucket, "inserted": True, "serverSettings": {"serverMessages": []}}}
        if operation == "RunResumeStatus":
            return {"model": PROJECT | {"bucket": self.resumed(variables["name"])}}
        if operation == "ArtifactType":
            return {"project": {"artifact": None}}
        if operation == "CreateArtifact":
            return {"createArtifact": {"artifact": {"id": "a", "state": "COMMITTED", "artifactSequence": {}}}}
        if operation == "CreateRunFiles":
            return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": []}}
        viewer = {"id": "u", "entity": "lab", "username": "lab", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def commands(self, variables):
        if not self.waiting or any(json.loads(variables["runState"]).values()):
            return []
        name = f"trial{len(self.given)}"
        point = self.given[name] = self.waiting.pop(0)
        values = {key: {"value": value} for key, value in point.items()}
        return [{"type": "run", "run_id": name, "program": "camprobe", "args": values}]

    def resumed(self, name):
        if name not in self.runs:
            return None
        self.runs[name]["resumed"] = True
        counts = dict.fromkeys(("logLineCount", "historyLineCount", "eventsLineCount"), 0)
        state = {"summaryMetrics": "{}", "historyTail": "[]", "eventsTail": "[]", "config": "{}", "tags": []}
        return {"id": name, "name": name, "wandbConfig": '{"t": 1}', **counts, **state}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        content = gzip.decompress(content) if self.headers["Content-Encoding"] == "gzip" else content
        self.server.traffic += content
        request, reply = json.loads(content), {}
        if self.path.endswith("file_stream"):
            run = self.server.runs[self.path.split("/")[-2]]
            for line in request.get("files", {}).get("wandb-summary.json", {}).get("content", []):
                run["summary"] = json.loads(line)
            if request.get("complete"):
                run["exit_codes"].append(request.get("exitcode", 0))
        else:
            operation = re.search(r"(?:query|mutation)\s+(\w+)", request["query"])[1]
            reply = {"data": self.server.answer(operation, request.get("variables") or {})}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving():
    """Yield the server, and the variables that point W&B at it."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            yield (
                server,
                {"WANDB_BASE_URL": address, "WANDB_API_KEY": "0" * 40, "WANDB_MODE": "online", "WANDB_ENTITY": "lab"},
            )
        finally:
            server.shutdown()
