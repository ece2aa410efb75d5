"""The `mini` backend: a plain tool loop on any model that litellm reaches."""
