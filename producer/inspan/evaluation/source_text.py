"""What a level gives the model to learn."""

from pydantic import BaseModel


class SourceText(BaseModel):
    source: str
    at: str
    text: str
