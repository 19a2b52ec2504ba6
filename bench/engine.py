"""Stands in for vLLM behind llm-d's routing proxy. It runs in the pods, and its requests only sleep.

Like vLLM, it drops its running requests at SIGTERM unless it has --shutdown-timeout. Like the proxy, it first
sends a request to the prefill pod that the router names. Its reply lists the groups that worked on it.
"""

import json
import os
import signal
import socket
import sys
import threading
import time

PORT, START_SECONDS, TOKEN_SECONDS = 8000, 5, 0.1
METRICS = "".join(
    f"# TYPE vllm:{name} gauge\nvllm:{name} 0\n"
    for name in ("num_requests_waiting", "num_requests_running", "kv_cache_usage_perc")
)
running = set()


def read_message(stream):
    first, headers = stream.readline().decode(), {}
    while line := stream.readline().decode().strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    body = stream.read(int(headers.get("content-length", 0)))
    while "transfer-encoding" in headers and (chunk := stream.read(int(stream.readline(), 16) + 2)[:-2]):
        body += chunk
    return first, headers, body


def send(connection, first, body):
    connection.sendall(f"{first}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def complete(headers, body):
    groups = [{name.lower(): os.environ[name] for name in ("LWS", "GROUP", "REVISION")}]
    if prefill := headers.get("x-prefiller-host-port"):
        with socket.create_connection(prefill.rsplit(":", 1), 30) as peer:
            send(peer, "POST /v1/completions HTTP/1.1", '{"max_tokens": 2}')
            groups += json.loads(read_message(peer.makefile("rb"))[2])["groups"]
    time.sleep(json.loads(body)["max_tokens"] * TOKEN_SECONDS)
    return json.dumps({"groups": groups})


def answer(connection):
    with connection:
        try:
            first, headers, body = read_message(connection.makefile("rb"))
            send(connection, "HTTP/1.1 200 OK", complete(headers, body) if "POST" in first else METRICS)
        except (OSError, ValueError) as error:
            print(error, flush=True)
        finally:
            running.discard(connection)


def main():
    timeout = float(sys.argv[1].removeprefix("--shutdown-timeout=")) if sys.argv[1:] else 0
    # Leaving the `with` block closes the port.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        time.sleep(START_SECONDS)
        with socket.create_server(("", PORT), backlog=256) as server:
            while True:
                connection, _ = server.accept()
                running.add(connection)
                threading.Thread(target=answer, args=(connection,), daemon=True).start()
    except KeyboardInterrupt:
        end = time.monotonic() + timeout
        while running and time.monotonic() < end:
            time.sleep(0.05)


if __name__ == "__main__":
    main()
