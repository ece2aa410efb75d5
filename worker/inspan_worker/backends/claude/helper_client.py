"""What stands in the sandbox for a credential helper, which runs outside it.

python -I -S helper_client.py SOCKET NUMBER
"""

import json
import socket
import sys


def main() -> None:
    address, number = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(address)
        line.sendall(f"{number}\n".encode())
        status, output, errors = json.load(line.makefile())
    sys.stdout.write(output)
    sys.stderr.write(errors)
    sys.exit(status)


if __name__ == "__main__":
    main()
