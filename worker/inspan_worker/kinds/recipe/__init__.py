"""The kind of workstream that plays a recipe."""
