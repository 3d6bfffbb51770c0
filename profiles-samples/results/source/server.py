"""A service for the load tests: `server.py PORT BUILD`, where BUILD can be slow or fails."""

import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT, BUILD = int(sys.argv[1]), sys.argv[2]
EDGES = [0.01, 0.025, 0.05, 0.1, 0.25, float("inf")]
counters: Counter[str] = Counter()
lock = threading.Lock()


def count(status: int, seconds: float) -> None:
    with lock:
        counters[f'http_requests_total{{code="{status}"}}'] += 1
        counters["request_duration_milliseconds_count"] += 1
        counters["request_duration_milliseconds_sum"] += round(seconds * 1000)
        for edge in EDGES:
            bucket = f'request_duration_milliseconds_bucket{{le="{edge * 1000:+}"}}'
            counters[bucket] += seconds <= edge


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/metrics":
            with lock:
                self.answer(200, "".join(f"{name} {value}\n" for name, value in counters.items()))
            return

        start, is_cart = time.monotonic(), self.path == "/cart"
        time.sleep(0.06 if is_cart and BUILD == "slow" else 0.02)
        status = 500 if is_cart and BUILD == "fails" else 200
        count(status, time.monotonic() - start)
        self.answer(status, "fine" if status == 200 else "broken")

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
