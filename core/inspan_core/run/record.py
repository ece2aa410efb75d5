"""What a run fixes at submit, besides its workstreams. Plain dataclasses: reading a run needs no pydantic."""

import json
from dataclasses import asdict
from typing import Any, Self


class Record:
    def to_json(self) -> str:
        return json.dumps(asdict(self))  # type: ignore[call-overload]

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls.from_dict(json.loads(text))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data)
