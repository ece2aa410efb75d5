"""A dataclass that the ledger stores as JSON."""

import json
from dataclasses import asdict, fields
from typing import Any, Self


class UnknownField(Exception):
    """What was stored has a field, or a value of one, that only a newer inspan knows."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


class Record:
    """Whoever only shows a record ignores what a newer inspan has added. Whoever acts on it reads it `strictly`."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))  # type: ignore[call-overload]

    @classmethod
    def from_json(cls, text: str | bytes, *, strictly: bool = False) -> Self:
        return cls.from_dict(json.loads(text), strictly=strictly)

    @classmethod
    def from_dict(cls, data: dict[str, Any], *, strictly: bool = False) -> Self:
        unknown = data.keys() - {field.name for field in fields(cls)}  # type: ignore[arg-type]
        if unknown and strictly:
            raise UnknownField(min(unknown))
        return cls(**{name: value for name, value in data.items() if name not in unknown})
