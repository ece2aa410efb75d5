"""The `copilot` backend: github-copilot-sdk."""
