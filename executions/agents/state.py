"""All that a step's agents have said and done. It is saved while they wait for a workflow.

Import it only once the AI libraries are loaded.
"""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel
from pydantic_ai.messages import ModelMessage

AnswerStatus = Literal["completed", "needs_input", "failed"]


class Answer(BaseModel):
    status: AnswerStatus
    content: str


class Assignment(BaseModel):
    member_id: str
    task: str
    has_begun: bool = False
    answer: Answer | None = None


class Call(BaseModel):
    """A tool call that a model has asked for."""

    id: str
    name: str
    arguments: str
    result: str | None = None
    child: int | None = None
    """The index of the child run that it waits for."""
    batch: list[Assignment] = []


class Conversation(BaseModel):
    messages: list[ModelMessage] = []
    calls: list[Call] = []
    """Those of the last reply, until all have a result."""


class State(BaseModel):
    journal_id: UUID
    deadline: datetime
    exhausted: str = ""
    conversations: dict[str, Conversation] = {}
    answers: dict[str, Answer] = {}
    """Each member's latest. A reviewer's is dropped when later work voids it."""
    children_started: int = 0
    child_results: dict[int, tuple[bool, str]] = {}
    """By index: whether it succeeded, and what to tell the model."""
    log_sizes: list[int] = []
