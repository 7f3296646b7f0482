"""Asks through a proxy whose model fetches, and then calls the client's tool: fetching_clients.py URL RESULT."""

import sys

from tool_turn import Turn

answers = list(Turn(sys.argv[1], "m", "List them.", sys.argv[2]).answers())
for answer in answers:
    assert answer.text.replace("\n", "") == "First.Second.", answer
    assert answer.calls == [("look", {"at": "a b, c"})], answer
    assert answer.input_tokens == answers[0].input_tokens, answer
