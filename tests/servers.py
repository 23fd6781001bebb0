"""A real server process on loopback."""

import os
import re
import subprocess
import sys

import httpx

import gstar

TOKEN, READ_TOKEN = "full-token", "read-token"


class Server:
    def __init__(self, store, *options, environment=None):
        self.store, self.options, self.port = store, options, 0
        tokens = {"GSTAR_TOKEN": TOKEN, "GSTAR_READ_TOKEN": READ_TOKEN}
        self.environment = {**os.environ, **(tokens if environment is None else environment)}

    def start(self):
        command = [sys.executable, "-m", "gstar", "serve", self.store, "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*command, *self.options], stdout=subprocess.PIPE, text=True, env=self.environment
        )
        self.url, self.port = re.search(r"at (\S+:(\d+))", self.process.stdout.readline()).groups()
        self.link = self.process.stdout.readline().split()[-1]
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def client(self):
        return gstar.open(self.url, token=TOKEN)

    def http(self, token=TOKEN):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    __enter__ = start

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
