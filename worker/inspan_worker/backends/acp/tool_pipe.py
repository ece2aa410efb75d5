"""inspan's tools on standard streams, for an agent that takes no MCP server by URL. The agent starts it.

python -I -S tool_pipe.py URL
"""

import os
import sys
import threading
import urllib.request


def main() -> None:
    url = sys.argv[1]
    headers = {"Authorization": os.environ["INSPAN_TOOLS_AUTHORIZATION"], "Content-Type": "application/json"}
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    writing = threading.Lock()

    def pass_on(message: bytes) -> None:
        with without_proxy.open(urllib.request.Request(url, message, headers)) as response:
            reply = response.read()
        if reply:
            with writing:
                sys.stdout.buffer.write(reply + b"\n")
                sys.stdout.buffer.flush()

    for line in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=pass_on, args=[line]).start()  # a slow tool must not hold up the others


if __name__ == "__main__":
    main()
