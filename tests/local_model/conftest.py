"""These tests need the llama.cpp server that scripts/local-model.sh starts."""

import os

import pytest
from langchain_openai import ChatOpenAI

WINDOW = 4096


@pytest.fixture
def local_model():
    url = os.environ.get("CONTEXT_ENG_LOCAL_MODEL_URL")
    if not url:
        pytest.skip("needs CONTEXT_ENG_LOCAL_MODEL_URL; run scripts/local-model.sh")

    def make(max_tokens):
        return ChatOpenAI(
            base_url=url, api_key="unused", model="smol", temperature=0, max_tokens=max_tokens, max_retries=0
        )

    return make
