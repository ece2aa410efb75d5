#!/bin/sh
# Install the Copilot runtime and the copilot, codex and qwen CLIs for the tests, linked in .venv/agents/bin.
set -eu
command -v npm >/dev/null || { echo "The tests need npm: install Node.js 20 or newer." >&2; exit 1; }

platform=$(node -p 'process.platform + "-" + process.arch')
mkdir -p .venv/agents/bin
npm install --prefix .venv/agents --no-save --no-audit --no-fund --loglevel error \
    @github/copilot@1.0.102 "@github/copilot-sdk-$platform@1.0.34" @openai/codex@0.177.4 @qwen-code/qwen-code@0.24.4

cd .venv/agents/bin
ln -sf ../node_modules/.bin/copilot ../node_modules/.bin/codex ../node_modules/.bin/qwen .
ln -sf "../node_modules/@github/copilot-sdk-$platform/prebuilds/$platform/copilot-runtime" .
# The claude CLI comes inside claude-agent-sdk.
ln -sf ../../lib/python3*/site-packages/claude_agent_sdk/_bundled/claude .
