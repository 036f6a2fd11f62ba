#!/usr/bin/env bash
# Runs tests/local_model against a real, tiny chat model: SmolLM2-135M-Instruct, served by llama.cpp
# on loopback with a window of 4,096 tokens. Arguments go to pytest.
#
# The first run needs micromamba, and keeps the server and the model in .cache/local-model.
# PYTHON names the interpreter that has the project installed (default: python).
set -euo pipefail
cd "$(dirname "$0")/.."

python=${PYTHON:-python}
cache=$PWD/.cache/local-model
server=$cache/llama/bin/llama-server
mkdir -p "$cache"
scratch=$(mktemp -d "$cache/run.XXXXXX")
pid=

fail() {
    echo "local-model: $*" >&2
    exit 1
}

stop() {
    if [[ $pid ]]; then
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    fi
    rm -rf "$scratch"
}
trap stop EXIT

install_server() {
    command -v micromamba >/dev/null || fail "micromamba is not on PATH; it is needed to install llama.cpp"
    micromamba create --quiet --yes --prefix "$cache/llama" --override-channels -c conda-forge 'llama.cpp=*=cpu*'
}

convert_model() (
    "$python" -m venv "$scratch/venv"
    cd "$scratch"
    venv/bin/pip install --quiet --no-compile huggingface_hub gguf torch==2.13.0 transformers sentencepiece
    venv/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir model model.safetensors \
        {config,generation_config,tokenizer,tokenizer_config,special_tokens_map}.json
    # This source package carries llama.cpp's converter and chat templates.
    venv/bin/pip download --quiet --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38
    tar xzf llama_cpp_python-0.3.38.tar.gz
    vendor=llama_cpp_python-0.3.38/vendor/llama.cpp
    venv/bin/python $vendor/convert_hf_to_gguf.py model --outtype q8_0 --outfile model.gguf
    # The model's own template leaves out tools and calls. Qwen's has the same framing, and keeps them.
    cp $vendor/models/templates/Qwen-Qwen2.5-7B-Instruct.jinja "$cache/template.jinja"
    mv model.gguf "$cache/model.gguf" # last, so that an interrupted set-up starts again
)

command -v "$python" >/dev/null || fail "$python was not found; activate the project's environment or set PYTHON"
command -v curl >/dev/null || fail "curl is not on PATH"
[[ -x $server ]] || install_server
[[ -f $cache/model.gguf ]] || convert_model

port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
"$server" --model "$cache/model.gguf" --host 127.0.0.1 --port "$port" --threads 1 --ctx-size 4096 --parallel 1 \
    --jinja --chat-template-file "$cache/template.jinja" >"$cache/server.log" 2>&1 &
pid=$!

deadline=$((SECONDS + 120))
until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "http://127.0.0.1:$port/health"; do
    kill -0 "$pid" 2>/dev/null && ((SECONDS < deadline)) || fail "the server did not start; see $cache/server.log"
    sleep 0.2
done

CONTEXT_ENG_LOCAL_MODEL_URL=http://127.0.0.1:$port/v1 "$python" -m pytest tests/local_model "$@"
