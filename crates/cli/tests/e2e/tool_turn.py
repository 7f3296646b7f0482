"""A conversation that ends with a tool's result, sent through the official clients on all six routes."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import anthropic
import openai

SCHEMA = {"type": "object", "properties": {"at": {"type": "string"}}}


class Answer(NamedTuple):
    route: str
    text: str
    calls: list[tuple[str, object]]
    input_tokens: int


class Turn(NamedTuple):
    url: str
    model: str
    question: str
    result: str
    is_strict: bool = True

    def answers(self) -> Iterator[Answer]:
        for ask in (self.chat, self.responses, self.messages):
            for stream in (False, True):
                yield Answer(f"{ask.__name__}, stream={stream}", *ask(stream))

    def options(self) -> dict[str, object]:
        return {"api_key": "hunter2", "max_retries": 0, "_strict_response_validation": self.is_strict}

    def chat(self, stream: bool) -> tuple[str, list[tuple[str, object]], int]:
        api = openai.OpenAI(base_url=f"{self.url}/v1", **self.options()).chat.completions
        call = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        request = {
            "model": self.model,
            "max_tokens": 48,
            "temperature": 0,
            "tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}],
            "messages": [
                {"role": "user", "content": self.question},
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "call_1", "content": self.result},
            ],
        }
        if stream:
            with api.stream(**request, stream_options={"include_usage": True}) as events:
                reply = events.until_done().current_completion_snapshot
        else:
            reply = api.create(**request)
        message = reply.choices[0].message
        assert message.role == "assistant" or not self.is_strict
        calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls or []]
        return message.content, calls, reply.usage.prompt_tokens

    def responses(self, stream: bool) -> tuple[str, list[tuple[str, object]], int]:
        api = openai.OpenAI(base_url=f"{self.url}/v1", **self.options()).responses
        request = {
            "model": self.model,
            "max_output_tokens": 48,
            "temperature": 0,
            "tools": [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}],
            "input": [
                {"role": "user", "content": self.question},
                {"type": "function_call", "call_id": "call_1", "name": "look", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "call_1", "output": self.result},
            ],
        }
        if stream:
            with api.stream(**request) as events:
                numbers = [event.sequence_number for event in events]
                reply = events.get_final_response()
            assert numbers == list(range(numbers[0], numbers[-1] + 1))
        else:
            reply = api.create(**request)
        calls = [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"]
        return reply.output_text, calls, reply.usage.input_tokens

    def messages(self, stream: bool) -> tuple[str, list[tuple[str, object]], int]:
        api = anthropic.Anthropic(base_url=self.url, **self.options()).messages
        request = {
            "model": self.model,
            "max_tokens": 48,
            "extra_body": {"temperature": 0},
            "tools": [{"name": "look", "input_schema": SCHEMA}],
            "messages": [
                {"role": "user", "content": self.question},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "call_1", "name": "look", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": self.result}]},
            ],
        }
        if stream:
            with api.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = api.create(**request)
        calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
        return "".join(block.text for block in reply.content if block.type == "text"), calls, reply.usage.input_tokens
