"""Asks a stub through the official clients, with their validation on: official_clients.py URL.

The stub must give a text and a tool call six times, and then "Done.".
"""

import json
import sys

import anthropic
import openai

OPTIONS = {"api_key": "hunter2", "max_retries": 0, "_strict_response_validation": True}
OPENAI = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", **OPTIONS)
ANTHROPIC = anthropic.Anthropic(base_url=sys.argv[1], **OPTIONS)
MESSAGES = [{"role": "user", "content": "Hello"}]

Answer = tuple[str, list[tuple[str, str, object]]]


def chat(stream: bool) -> Answer:
    if stream:
        with OPENAI.chat.completions.stream(
            model="m", messages=MESSAGES, stream_options={"include_usage": True}
        ) as events:
            completion = events.get_final_completion()
    else:
        completion = OPENAI.chat.completions.create(model="m", messages=MESSAGES)
    assert completion.usage.prompt_tokens == 1
    message = completion.choices[0].message
    calls = message.tool_calls or []
    return message.content, [(call.id, call.function.name, json.loads(call.function.arguments)) for call in calls]


def responses(stream: bool) -> Answer:
    if stream:
        with OPENAI.responses.stream(model="m", input=MESSAGES) as events:
            deltas = "".join(event.delta for event in events if event.type == "response.output_text.delta")
            response = events.get_final_response()
        assert deltas == response.output_text
    else:
        response = OPENAI.responses.create(model="m", input=MESSAGES)
    assert response.usage.input_tokens == 1
    calls = [item for item in response.output if item.type == "function_call"]
    return response.output_text, [(call.call_id, call.name, json.loads(call.arguments)) for call in calls]


def messages(stream: bool) -> Answer:
    if stream:
        with ANTHROPIC.messages.stream(model="m", messages=MESSAGES, max_tokens=9) as events:
            message = events.get_final_message()
    else:
        message = ANTHROPIC.messages.create(model="m", messages=MESSAGES, max_tokens=9)
    assert message.usage.input_tokens == 1
    text, *calls = message.content
    return text.text, [(call.id, call.name, call.input) for call in calls]


for expected in [("Let me look.", [("call_1", "look", {"at": "a b, c"})]), ("Done.", [])]:
    for ask in (chat, responses, messages):
        for streamed in (False, True):
            answer = ask(streamed)
            assert answer == expected, (ask.__name__, streamed, answer)
