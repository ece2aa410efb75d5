"""The `acp` backend: any agent that speaks the Agent Client Protocol."""
