import contextlib
import http.server
import itertools
import os
import shutil
import socket
import subprocess
import threading
import time

import cv2
import numpy as np
from support import build_folder


class Camera(http.server.ThreadingHTTPServer):
    """Sends flickering noise as Motion JPEG on the loopback address, while `is_on` is set."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.server.is_on.is_set():
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.send_frames()
            self.server.hung_up.set()

        def send_frames(self):
            for seed in itertools.takewhile(
                lambda _: self.server.is_on.is_set(), itertools.count()
            ):
                picture = np.random.default_rng(seed).integers(0, 256, (64, 64, 3), np.uint8)
                jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.04)

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.uri = f"http://127.0.0.1:{self.server_port}/video"
        self.is_on, self.hung_up = threading.Event(), threading.Event()
        self.is_on.set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.is_on.clear()
        self.shutdown()
        self.server_close()


@contextlib.contextmanager
def mock_camera(scheme, footage, *login, **variables):
    """Gives the port and the process of a server on the loopback address."""
    program = shutil.which("mock_camera") or build_folder() / "tests/mock_camera"
    with socket.socket() as reserved:
        # Bound but not listening, it keeps the port from all but the camera.
        reserved.bind(("127.0.0.1", 0))
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port = reserved.getsockname()[1]
        with subprocess.Popen(
            [program, scheme, str(port), footage, *login],
            stdout=subprocess.PIPE,
            env=os.environ | variables | {"G_DEBUG": ""},
        ) as server:
            try:
                assert server.stdout.readline() == b"listening\n"
                yield port, server
            finally:
                server.kill()
