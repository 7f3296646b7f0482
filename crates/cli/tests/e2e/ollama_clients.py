"""Asks a real model about one of 300 records, through a proxy: ollama_clients.py URL MODEL."""

import json
import sys

from tool_turn import Turn

RECORDS = [{"id": 1000 + at, "colour": "crimson" if at == 172 else f"shade-{at}"} for at in range(300)]
# Ollama leaves out fields that the clients' types require.
TURN = Turn(sys.argv[1], sys.argv[2], "What is the colour of 1172?", json.dumps(RECORDS), is_strict=False)

for answer in TURN.answers():
    assert "crimson" in str(answer).lower(), answer
    assert 0 < answer.input_tokens < 1500, answer
