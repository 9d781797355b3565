"""Explicit schemas for stored JSON records, so that no Python name is part of a format."""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin


class SchemaError(ValueError):
    """A record does not match its schema. The caller adds the file name."""


@dataclass(frozen=True)
class Field:
    key: str  # in the stored record; it never changes
    attribute: str  # of the Python object; it may be renamed
    annotation: Any  # a JSON type, such as ``list[str] | None``, or a nested ``Schema``
    required: bool = True  # false for a key that earlier formats lack


class Schema:
    def __init__(self, *fields: Field, obsolete_keys: Iterable[str] = ()) -> None:
        """``obsolete_keys`` are those of earlier formats, which are accepted and ignored."""
        self.fields = fields
        self._known_keys = {*obsolete_keys, *(field.key for field in fields)}

    def encode_object(self, instance: object) -> dict[str, Any]:
        """The record of ``instance``, with its keys in the order of the schema."""
        record = {}
        for field in self.fields:
            value = getattr(instance, field.attribute)
            is_nested = isinstance(field.annotation, Schema)
            record[field.key] = field.annotation.encode_object(value) if is_nested else value
        return record

    def decode_record(self, record: object) -> dict[str, Any]:
        """The validated values by attribute name. An absent optional key is omitted."""
        if not isinstance(record, Mapping):
            raise SchemaError(f"expected a JSON object, found {reprlib.repr(record)}")
        if unknown_keys := record.keys() - self._known_keys:
            raise SchemaError(f"unknown key {min(unknown_keys)!r}")
        values = {}
        for field in self.fields:
            if field.key in record:
                values[field.attribute] = _decode_value(record[field.key], field)
            elif field.required:
                raise SchemaError(f"missing key {field.key!r}")
        return values


def _decode_value(value: object, field: Field) -> object:
    if isinstance(field.annotation, Schema):
        return field.annotation.decode_record(value)
    if not matches_type(value, field.annotation):
        raise SchemaError(f"invalid value {reprlib.repr(value)} for key {field.key!r}")
    return value


def matches_type(value: Any, annotation: Any) -> bool:
    if annotation in (Any, type(value)):
        return True
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(matches_type(value, argument) for argument in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(matches_type(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(
            matches_type(item, arguments[1]) for item in value.values()
        )
    return annotation is float and type(value) is int  # JSON has one number type
