"""Avro, Protobuf and JSON Schema, as Confluent's own serializers write them."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module
from uuid import UUID

import grpc_tools
import numpy as np
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from grpc_tools import protoc
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin import FoldinError
from foldin.event_fields import EventFields
from foldin.kafka.producing import require_own_format
from foldin.kafka.registry import Registry, RegistryError, outlasting_outages
from foldin.settings import Settings
from foldin.wire import avro_factors
from foldin.wire.factors import decode_update, encode_updates
from foldin_stream.events.decoding import Decoder
from tests.helpers import LATER, FakeRecord, as_tuples
from tests.registry import BY_TOPIC, SCHEMAS, running_registry

WHEN = datetime.fromtimestamp(1_600_000_000, UTC)
EVENT = {"user": "Zoë", "item": "007", "rating": 4.5}
PROTOS = {
    "rating_event": (SCHEMAS / "rating-event.proto").read_text(),
    "product": 'syntax = "proto3"; package shop; message Product { int64 sku = 1; }',
    "review": """syntax = "proto3"; package shop; import "product.proto";
        message Other {}
        message Outer {
          enum Action { RATED = 0; WITHDRAWN = 1; }
          message Review {
            string by = 1; Product of = 2; int32 stars = 3; int64 at = 4; Action action = 5;
          }
        }""",
}


def avro_record(name, **fields):
    listed = [{"name": n} | (t if "aliases" in t else {"type": t}) for n, t in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


@pytest.fixture(scope="module")
def registry():
    with running_registry() as registry:
        yield registry


@pytest.fixture(scope="module")
def protos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    for name, text in PROTOS.items():
        (folder / f"{name}.proto").write_text(text)
    includes = f"-I{folder}", f"-I{grpc_tools.__path__[0]}/_proto"
    assert not protoc.main(
        ["", *includes, f"--python_out={folder}", *(f"{n}.proto" for n in PROTOS)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return {name: import_module(f"{name}_pb2") for name in PROTOS}


@pytest.fixture(scope="module")
def samples(registry, protos):
    """One event in each format, by the definitions in schemas/."""
    message = protos["rating_event"].RatingEvent(**EVENT, timestamp=WHEN)
    text = (SCHEMAS / "rating-event.schema.json").read_text()
    as_json = JSONSerializer(text, registry.client(), conf=BY_TOPIC)
    return [
        registry.avro((SCHEMAS / "rating-event.avsc").read_text())(EVENT | {"timestamp": WHEN}),
        protobuf(registry, message),
        registry.writer(as_json, "json")(EVENT | {"timestamp": WHEN.isoformat()}),
        json.dumps(EVENT | {"timestamp": WHEN.timestamp()}).encode(),
    ]


@pytest.fixture(scope="module")
def decoder(registry):
    return decoder_for(registry)


def protobuf(registry, message):
    serializer = ProtobufSerializer(type(message), registry.client(), BY_TOPIC)
    return registry.writer(serializer, type(message).__name__)(message)


def decoder_for(registry, seconds=60, **fields):
    return Decoder(Settings(registry={"url": registry.url}, events=EventFields(**fields)), seconds)


def read(decoder, *values, key=None):
    events, dead = decoder.decode([FakeRecord(value, key=key) for value in values], (0, 5), 0)
    return as_tuples(events), [(letter.error.reason, letter.error.detail) for letter in dead]


def test_formats_mix_on_one_topic(decoder, samples):
    assert read(decoder, *samples) == ([("Zoë", "007", 4.5, 1_600_000_000)] * 4, [])


def test_avro_follows_evolution_and_reads_logical_types_and_keys(registry):
    uuid = {"type": "string", "logicalType": "uuid"}
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 1}
    renamed = {"type": decimal, "aliases": ["rating"]}
    first = registry.avro(avro_record("R", item="int", rating="float"), "evolving")
    second = registry.avro(avro_record("R", note="string", stars=renamed, item=uuid), "evolving")
    values = [
        first({"item": 1, "rating": 2}),
        second({"note": "", "stars": Decimal("3.5"), "item": UUID(int=1)}),
    ]
    key = registry.avro('"long"', "evolving", "key")(2**53 + 1)
    user = "9007199254740993"
    expected = [(user, "1", 2, LATER), (user, str(UUID(int=1)), 3.5, LATER)]
    assert read(decoder_for(registry, user="@key"), *values, key=key) == (expected, [])


def test_avro_with_a_reference(registry):
    part = json.dumps(avro_record("shop.Product", sku="string"))
    registry.client().register_schema("product", Schema(part, "AVRO"))
    whole = json.dumps(avro_record("R", user="int", of="shop.Product", rating="int"))
    write = registry.avro(Schema(whole, "AVRO", [SchemaReference("shop.Product", "product", 1)]))
    value = write({"user": 1, "of": {"sku": "a"}, "rating": 2})
    assert read(decoder_for(registry, item="of.sku"), value) == ([("1", "a", 2, LATER)], [])


def test_protobuf_nested_imported_and_with_zeros(registry, protos):
    review = protos["review"].Outer.Review
    fields = {"user": "by", "item": "of.sku", "rating": "stars", "timestamp": "at", "op": "action"}
    decoder = decoder_for(registry, **fields, rate_ops=("RATED",), delete_ops=("WITHDRAWN",))
    messages = review(by="a", of={"sku": 2**62}), review(by="a", of={"sku": 1}, at=9, action=1)
    (zero, withdrawn), dead = read(decoder, *(protobuf(registry, own) for own in messages))
    assert (zero, withdrawn[3], dead) == (("a", str(2**62), 0, LATER), 9, [])
    assert np.isnan(withdrawn[2])


def test_an_unknown_id_is_a_dead_letter_that_costs_one_lookup(registry, decoder, samples):
    read(decoder, samples[0])
    before = registry.lookups
    rows, dead = read(decoder, *[b"\0\0\0\x10\0junk"] * 50, samples[0])
    assert (len(rows), registry.lookups - before) == (1, 1)
    assert dead == [("unknown_schema", "the registry has no schema 4096")] * 50


def test_a_batch_of_many_unknown_ids_is_worked_off_in_turns(registry):
    decoder, turns = decoder_for(registry, seconds=0.01), 0
    values = [(5000 + number).to_bytes(5) for number in range(100)]
    while (turns := turns + 1) < 1000:
        try:
            assert (len(read(decoder, *values)[1]), turns > 1) == (100, True)
            return
        except RegistryError:
            continue
    pytest.fail("it made no progress")


@pytest.mark.parametrize(
    "reply",
    [(503, "down"), (401, {"error_code": 40101, "message": ""}), (404, "proxy"), (200, "?")],
)
def test_an_outage_is_no_dead_letter(registry, samples, reply, monkeypatch):
    decoder = decoder_for(registry)
    monkeypatch.setattr(registry, "outage", reply)
    with pytest.raises(RegistryError):
        read(decoder, samples[0])
    registry.outage = None
    assert read(decoder, samples[0])[1] == []


def test_registering_a_schema_outlasts_an_outage(registry, monkeypatch):
    register = Registry(Settings(registry={"url": registry.url})).register_values_of
    monkeypatch.setattr(registry, "outage", (503, "down"))
    monkeypatch.setattr("time.sleep", lambda _: setattr(registry, "outage", None))
    assert outlasting_outages(lambda: register("later", '"int"')) == registry.schemas[-1]["id"]
    assert registry.outage is None


def test_avro_that_would_never_end_or_overflow_the_stack(registry, decoder):
    chain = registry.avro(avro_record("Chain", user="int", next=["null", "Chain"]), "chain")
    nulls = registry.avro(avro_record("Nulls", all={"type": "array", "items": "null"}), "nulls")
    deep = chain({"user": 1, "next": None})[:5] + b"\2" * 1_000_000
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 1}
    price = registry.avro(avro_record("Price", price=decimal), "price")({"price": Decimal(1)})
    long = price[:5] + b"\x80\x80\x40" + b"1" * 2**19
    assert "a decimal has 524,288 bytes" in read(decoder, long)[1][0][1]
    endless = nulls({"all": []})[:5] + b"\xfe" * 8 + b"\x7f"
    _, dead = read(decoder, chain({"user": 1, "next": {"user": 2, "next": None}}), deep, endless)
    assert [reason for reason, _ in dead] == ["bad_field", "not_its_schema", "unknown_schema"]


@settings(max_examples=400)
@given(st.integers(0, 3), st.binary(max_size=10), st.integers(0, 40), st.integers(0, 6))
def test_any_damage_gives_an_event_or_a_dead_letter(decoder, samples, which, junk, at, replaced):
    good = samples[which]
    rows, dead = read(decoder, good[:at] + junk + good[at + replaced :], good)
    assert (len(rows) + len(dead), rows[-1][0]) == (2, "Zoë")


@given(st.text(min_size=1, max_size=80), st.integers(1, 2**31 - 1), st.integers(1, 70))
def test_factors_in_avro_are_read_by_confluents_deserializer(factor_schema, name, number, size):
    schema_id, deserialize = factor_schema
    vectors = np.random.default_rng(number).standard_normal((2, size), np.float32)
    (_, value), gone = encode_updates(
        "item", [name, "x"], vectors, np.array([number, 0]), number, schema_id
    )
    fields = {"kind": "item", "id": name, "model": number, "ratings": number}
    assert (deserialize(value), gone) == (
        fields | {"vector": vectors[0].tolist()},
        ("item:x", None),
    )
    assert decode_update(value).vector == vectors[0].tolist()


@pytest.fixture(scope="module")
def factor_schema(registry):
    text = (SCHEMAS / "factor-update.avsc").read_text()
    assert json.loads(text) == avro_factors.SCHEMA
    schema_id = Registry(Settings(registry={"url": registry.url})).register_values_of("f", text)
    return schema_id, AvroDeserializer(registry.client(), conf=BY_TOPIC)


@pytest.mark.usefixtures("samples")
def test_foldin_sends_no_json_to_a_topic_with_a_format_of_its_own(registry):
    require_own_format(Settings(registry={"url": registry.url}, prefix="other."))
    for own in {"registry": {"url": registry.url}}, {"events": EventFields(user="uid")}:
        with pytest.raises(FoldinError, match="format of its own"):
            require_own_format(Settings(**own))
