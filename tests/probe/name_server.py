"""A name server on 127.0.0.1 that prints each name that it is asked, and gives every one that address."""

import socket

HEADER_LENGTH = 12
IPV4_TYPE = b"\0\1"
LOOPBACK_RECORD = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton("127.0.0.1")


def serve() -> None:
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    print("ready", flush=True)

    while True:
        query, client = server.recvfrom(512)
        name_end = query.index(0, HEADER_LENGTH) + 1
        print(query[HEADER_LENGTH:name_end], flush=True)

        records = [LOOPBACK_RECORD] if query[name_end:].startswith(IPV4_TYPE) else []
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([len(records)]) + b"\0\0\0\0"
        server.sendto(header + query[HEADER_LENGTH : name_end + 4] + b"".join(records), client)


if __name__ == "__main__":
    serve()
