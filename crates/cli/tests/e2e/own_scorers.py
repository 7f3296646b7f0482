"""Checks a table of tricky answers against the benchmarks' own scorers: own_scorers.py TABLE."""

import json
import sys
import types
from pathlib import Path
from unittest.mock import MagicMock

SCORERS = Path(sys.prefix) / "scorers"
sys.path.insert(0, str(SCORERS))
# The scorers need none of what these would import.
for unneeded in ["bfcl_eval.constants.model_config", "transformers.models.bert", "transformers.utils"]:
    sys.modules[unneeded] = MagicMock()
for package in ["transformers", "transformers.data", "transformers.data.metrics"]:
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [str(SCORERS.joinpath(*package.split(".")))]

from bfcl_eval.constants.enums import Language
from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker
from transformers.data.metrics.squad_metrics import get_raw_scores

table = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))

for answers, reply, exact, f1 in table["squad"]:
    example = types.SimpleNamespace(qas_id=0, answers=[{"text": answer} for answer in answers])
    found_exact, found_f1 = get_raw_scores([example], {0: reply})
    assert found_exact[0] == exact and abs(found_f1[0] - f1) < 1e-9, (answers, reply, found_exact, found_f1)

for truth, calls, is_accepted in table["bfcl"]:
    category = "multiple" if len(truth) == 1 else "parallel"
    result = ast_checker(table["functions"], calls, truth, Language.PYTHON, category, "model")
    assert result["valid"] == is_accepted, (truth, calls, result)
