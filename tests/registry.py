"""The part of a schema registry's HTTP API that serializers and foldin use."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

SCHEMAS = Path(__file__).parent.parent / "schemas"
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


class FakeRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.lookups = [], 0
        self.outage = None  # or the status and body of every reply

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def writer(self, serializer, topic, field="value"):
        return lambda event: serializer(event, SerializationContext(topic, field))

    def avro(self, schema, topic="ratings", field="value"):
        schema = json.dumps(schema) if isinstance(schema, dict) else schema
        return self.writer(AvroSerializer(self.client(), schema, conf=BY_TOPIC), topic, field)

    def answer(self, path, posted):
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            self.lookups += 1
            known = [own for own in self.schemas if own["id"] == int(found[1])]
            return (200, known[0]) if known else (404, {"error_code": 40403, "message": "No"})
        subject, version = re.fullmatch(r"/subjects/(.+?)(?:/versions/?(\d*))?", path).groups()
        own = [own for own in self.schemas if own["subject"] == subject]
        if posted:
            if same := [known for known in own if known["schema"] == posted["schema"]]:
                return 200, same[0]
            place = {"id": len(self.schemas) + 1, "subject": subject, "version": len(own) + 1}
            self.schemas.append(posted | place)
            return 200, self.schemas[-1]
        if not own:
            return 404, {"error_code": 40401, "message": "No"}
        return 200, own[int(version) - 1] if version else [known["version"] for known in own]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        path = unquote(self.path.partition("?")[0])
        status, body = self.server.outage or self.server.answer(path, posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def running_registry():
    with FakeRegistry() as registry:
        Thread(target=registry.serve_forever, args=[0.02], daemon=True).start()
        yield registry
        registry.shutdown()
