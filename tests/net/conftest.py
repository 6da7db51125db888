import socket

import pytest

from open_deep_research.net.client import HttpClient, HttpLimits


@pytest.fixture
def client():
    return HttpClient(["127.0.0.1"], limits=HttpLimits(backoff=0.01))


@pytest.fixture
def dns(monkeypatch):
    """Answers for names under .example: `dns[name]` lists them in turn. Numbers resolve as usual."""
    answers, real = {}, socket.getaddrinfo

    def resolve(host, *args, **kwargs):
        if host.endswith(".example"):
            if host not in answers:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            host = answers[host].pop(0) if len(answers[host]) > 1 else answers[host][0]
        return real(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return answers
