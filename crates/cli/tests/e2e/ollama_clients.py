"""Asks a real model about one of 300 records, through a proxy: ollama_clients.py URL MODEL EXPECTED."""

import json
import sys

from tool_turn import Turn

RECORDS = [{"id": 1000 + at, "colour": "crimson" if at == 172 else f"shade-{at}"} for at in range(300)]
# Ollama leaves out fields that the clients require, and repeats the role in each chunk.
TURN = Turn(sys.argv[1], sys.argv[2], "What is the colour of 1172?", json.dumps(RECORDS), is_strict=False)

for answer in TURN.answers():
    assert sys.argv[3] in (answer.text or "").lower(), answer
    assert all(name == "look" for name, _ in answer.calls), answer
    # The records alone are some 5,000 tokens.
    assert 0 < answer.input_tokens < 3000, answer
