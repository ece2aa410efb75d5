"""A fact. Its JSON is what Redis holds and what an export writes: fields may be added, and none may change."""

import hashlib
import unicodedata
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    ValidationError,
    field_validator,
)

from inspan_core.errors import InputError
from inspan_core.facts import tense

MOST_CHARACTERS = 32_000


def moment(value: Any) -> datetime:
    """Read a date or a time, as an object or in ISO 8601. One without a zone is in UTC."""
    try:
        time = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (AttributeError, OverflowError, ValueError):
        raise ValueError(f"{value!r} is not a date such as 2026-05-01 or 2026-05-01T14:30+02:00") from None


Moment = Annotated[datetime, BeforeValidator(moment), PlainSerializer(datetime.isoformat, when_used="json")]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


class Origin(BaseModel):
    """Where and when something was said, and in which work of the fleet."""

    model_config = ConfigDict(frozen=True)

    source: Name = ""
    at: Moment
    run: Name = ""
    workstream: Name = ""
    backend: Name = ""


class Fact(Origin):
    id: str = ""
    """Made from the text, so that a duplicate has the same one."""
    text: str
    kind: Literal["fact", "passage"] = "fact"
    """A passage is a piece of a learned text, word for word."""
    confidence: float = Field(default=1, ge=0, le=1)
    entity: Name = ""
    attribute: Name = ""
    """With `entity`, what the fact gives the value of. The latest fact about that pair supersedes the others."""
    former: bool = False
    """It gives a value that ended at some time before `at`. So it comes before all that are not former."""
    entities: tuple[Name, ...] = Field(default=(), max_length=100)
    """Whoever and whatever else it names."""
    passage: Name = ""
    """The id of the passage that it was drawn from."""
    earlier: tuple[Origin, ...] = Field(default=(), max_length=100)
    """The origins of the duplicates that were merged into it, latest first."""
    superseded_by: str = ""
    """The id of the fact that holds now. Readers work this out: it is not stored."""

    @classmethod
    def of(cls, text: str, /, **fields: Any) -> Self:
        """Make a new fact, or raise InputError. A field that is None is not set."""
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            fact = cls.model_validate({"at": datetime.now(UTC), **given, "text": text, "superseded_by": ""})
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise InputError(f"The fact's {'.'.join(map(str, first['loc']))} is wrong: {problem}.") from None
        if fact.attribute and not fact.entity:
            raise InputError(f"The attribute {fact.attribute!r} belongs to nothing. Name the fact's entity too.")
        if fact.attribute and not given.keys() & {"at", "former"} and tense.is_current(fact.text) is False:
            fact = fact.model_copy(update={"former": True})
        return fact.model_copy(update={"id": identify(fact.text)})

    @field_validator("text")
    @classmethod
    def _says_something(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("it is empty")
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"it has over {MOST_CHARACTERS:,} characters. Split it, or use `inspan learn`")
        text.encode()  # half of a surrogate pair could not be stored
        return text

    def place_in_time(self) -> tuple[bool, datetime]:
        """Return what to sort by, for the oldest first."""
        return not self.former, self.at

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def __str__(self) -> str:
        """An item of a list. Later lines are indented, so that no text can pass for another item."""
        origins = dict.fromkeys(f"{origin.source} {origin.at.date()}".strip() for origin in (self, *self.earlier[:3]))
        remarks = [", also ".join(origins)]
        if self.former:
            remarks.append("a former value")
        if self.confidence < 1:
            remarks.append(f"confidence {self.confidence:g}")
        if self.superseded_by:
            remarks.append(f"superseded{' in part' * (self.kind == 'passage')} by {self.superseded_by}")
        return "\n    ".join(f"[{self.id}] {self.text.strip()} ({'; '.join(remarks)})".splitlines())


def identify(text: str) -> str:
    """Spacing, a last full stop and the case of plain words make no difference. That of `-v` and `-V` does."""
    words = unicodedata.normalize("NFC", text).rstrip().removesuffix(".").split()
    plain = " ".join(word.casefold() if word.rstrip(",;:").isalpha() else word for word in words)
    return hashlib.sha256(plain.encode()).hexdigest()[:16]
