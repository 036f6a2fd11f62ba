"""all-MiniLM-L6-v2 on the CPU. It needs: pip install onnxruntime huggingface_hub 'tokenizers<1'"""

from functools import cache

import numpy
from huggingface_hub import hf_hub_download
from langchain_core.embeddings import Embeddings
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST_INPUT = 256  # word pieces, as it was trained

_tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
_tokenizer.enable_truncation(LONGEST_INPUT)
_tokenizer.no_padding()
_model = InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


@cache
def embedded(text):
    ids = numpy.array([_tokenizer.encode(text).ids])
    inputs = {
        "input_ids": ids,
        "attention_mask": numpy.ones_like(ids),
        "token_type_ids": numpy.zeros_like(ids),
    }
    return _model.run(None, inputs)[0][0].mean(axis=0)


class MiniLM(Embeddings):
    def embed_query(self, text):
        return embedded(text).tolist()

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))
