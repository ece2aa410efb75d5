"""GitHub, through the `gh` program and with the rights of whoever runs it."""
