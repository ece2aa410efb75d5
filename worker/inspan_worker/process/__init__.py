"""The processes of an attempt or a gate run: their guard, their environment, and the secrets to hide from them."""
