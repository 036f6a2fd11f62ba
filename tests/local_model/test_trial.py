"""`context-eng trial` against a real server. The model is too small for its agreement to mean anything."""

import json

from langchain_core.messages import AIMessage, HumanMessage

from tests.command import context_eng, saved
from tests.support import history

from .conftest import WINDOW


def test_a_trial_runs_to_its_report_with_the_servers_usage(local_model, tmp_path):
    chat = [HumanMessage("Go on."), AIMessage("Done.")]
    file = saved(tmp_path / "job.json", [*history(7, 200), AIMessage("All read."), *chat])
    options = [
        f"base_url={local_model(1).openai_api_base}",
        "api_key=unused",
        "max_tokens=40",
        "temperature=0",
    ]
    ran = context_eng(
        *("trial", file, "--model", "openai:smol", "--model-limit", WINDOW, "--budget", 1_200),
        *(word for option in options for word in ("--model-option", option)),
        *("--samples", 3, "--journal", tmp_path / "trial.jsonl", "--yes", "--format", "json"),
    )
    print(ran.err, ran.out)
    outcome = json.loads(ran.out)
    whole, again, view = outcome["spend"].values()
    assert (outcome["steps_tried"], outcome["skipped"]) == (3, [])
    assert view["input_tokens"] < whole["input_tokens"] == again["input_tokens"]
    assert again["cached_tokens"] > 0
