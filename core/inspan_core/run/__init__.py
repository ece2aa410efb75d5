"""The records of a run. They are plain dataclasses, so that reading a run needs no pydantic."""
