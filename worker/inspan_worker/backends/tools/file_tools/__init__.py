"""The read, edit and search tools. They are a program, so they can do only what the guard lets any command do.

It starts for each call, without the rest of inspan. So it imports only the standard library, and its own modules by
relative names.
"""
