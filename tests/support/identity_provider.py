"""A real OpenID Connect provider on loopback: Canaille, as pytest-iam runs it.

It is at `localhost` and the dashboard is at `127.0.0.1`, so a browser takes them for two sites, as in real life.

    provider = identity_provider()
    provider.install(monkeypatch)
    with dashboard() as url:
        provider.allow(url)
        provider.person("ada", groups=["physicists"])
        page.goto(f"{url}/auth/login")
        provider.fill_in(page, "ada")       # Or, without a browser: provider.sign_in(url, "ada")
"""

import socket
import threading
import warnings
from functools import cache
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIServer

import requests

CLIENT_ID, CLIENT_SECRET, PASSWORD = "odr", "a-client-secret-0123456789", "correct horse battery staple"
_ALGORITHM = "RS512"


@cache
def identity_provider():
    """Return the process's one provider, which takes seconds to start."""
    # Canaille uses parts of authlib that are deprecated.
    with warnings.catch_warnings(record=True):
        return IdentityProvider()


class _ThreadingServer(ThreadingMixIn, WSGIServer):
    # A browser opens connections ahead of need, and one idle connection would hold up a single thread.
    daemon_threads = True


class IdentityProvider:
    def __init__(self):
        from canaille import create_app
        from canaille.backends import Backend
        from joserfc.jwk import RSAKey
        from pytest_iam import Server

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.key = RSAKey.generate_key(2048, auto_kid=True)
        self.forge = None
        """A function from an ID token's claims to the token that is sent in its place. `signed` helps to write one."""
        self._server = server = Server(create_app(_configuration(port, self.key)), port, Backend.instance)
        server.app.before_request(self._drop_unused_codes)
        server.app.after_request(self._forged)
        server.httpd.__class__ = _ThreadingServer
        self.url = server.url.rstrip("/")
        with server.app.app_context():
            self._client = server.models.Client(
                client_id=CLIENT_ID,
                client_secret=CLIENT_SECRET,
                client_name="Open Deep Research",
                id_token_signed_response_alg=_ALGORITHM,
                grant_types=["authorization_code"],
                response_types=["code"],
                token_endpoint_auth_method="client_secret_basic",
                scope=["openid", "profile", "email", "groups"],
            )
            server.backend.save(self._client)
            self._update(self._client, audience=[self._client])
        self._people, self._groups = {}, {}
        threading.Thread(target=server.httpd.serve_forever, daemon=True).start()

    @property
    def variables(self):
        return {"ODR_OIDC_ISSUER": self.url, "ODR_OIDC_CLIENT_ID": CLIENT_ID, "ODR_OIDC_CLIENT_SECRET": CLIENT_SECRET}

    def install(self, monkeypatch):
        """Set the variables with which a server that starts afterwards uses this provider."""
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)

    def allow(self, *urls):
        """Register the callbacks of the servers at these addresses."""
        self._update(self._client, redirect_uris=[f"{url}/auth/callback" for url in urls])

    def person(self, name, groups=(), **fields):
        """Make a person who has agreed to the sign-in, or change one. Their name is shown with a capital."""
        server = self._server
        with server.app.app_context():
            if name not in self._people:
                user = self._people[name] = server.models.User(user_name=name, emails=[f"{name}@example.org"])
                server.backend.save(user)
                server.consent(user, self._client)
            for group in set(groups) - set(self._groups):
                self._groups[group] = server.models.Group(display_name=group)
                server.backend.save(self._groups[group])
        memberships = [self._groups[group] for group in groups]
        self._update(self._people[name], **{"formatted_name": name.title(), "groups": memberships} | fields)

    def fill_in(self, page, name):
        """Go through the provider's forms in a Playwright page that shows the first of them."""
        with self._server.app.app_context():
            self._server.backend.set_user_password(self._people[name], PASSWORD)
        for field, value in (("login", name), ("password", PASSWORD)):
            page.locator(f"input[name={field}]").fill(value)
            page.locator(f"input[name={field}]").press("Enter")
        page.wait_for_url(lambda url: not url.startswith(self.url))

    def authorize(self, address, name):
        """Open the provider's address as a person who is signed in there, and return where it sends them back to."""
        self._server.login(self._people[name])
        try:
            reply = requests.get(address, allow_redirects=False, timeout=30)
        finally:
            self._server.logout()
        assert reply.is_redirect, reply.text
        return reply.headers["Location"]

    def sign_in(self, url, name, **query):
        """Do what a new browser does from /auth/login on. Return it, and the reply of the callback."""
        browser = requests.Session()
        begun = browser.get(f"{url}/auth/login", params=query, allow_redirects=False)
        if begun.status_code != 303:
            return browser, begun
        return browser, browser.get(self.authorize(begun.headers["Location"], name), allow_redirects=False)

    def signed(self, claims, key=None):
        from joserfc import jwt

        return jwt.encode({"alg": _ALGORITHM, "kid": self.key.kid}, claims, key or self.key, [_ALGORITHM])

    def _drop_unused_codes(self):
        """Canaille's store in memory would take any of a client's unused codes for the one that is shown."""
        from flask import request

        if request.path == "/oauth/authorize":
            for code in self._server.backend.query(self._server.models.AuthorizationCode):
                self._server.backend.delete(code)

    def _forged(self, response):
        if self.forge and response.is_json and "id_token" in (body := response.get_json()):
            from flask import json
            from joserfc import jwt

            response.set_data(
                json.dumps(body | {"id_token": self.forge(jwt.decode(body["id_token"], self.key, [_ALGORITHM]).claims)})
            )
        return response

    def _update(self, model, **fields):
        with self._server.app.app_context():
            self._server.backend.reload(model)
            self._server.backend.update(model, **fields)
            self._server.backend.save(model)


def _configuration(port, key):
    return {
        "TESTING": True,
        "SECRET_KEY": "only for tests",
        "WTF_CSRF_ENABLED": False,
        "PREFERRED_URL_SCHEME": "http",
        "SERVER_NAME": f"localhost:{port}",
        "CANAILLE": {
            "DATABASE": "memory",
            "JAVASCRIPT": False,
            "ACL": {"DEFAULT": {"PERMISSIONS": ["use_oidc"]}},
            "LOGGING": {"version": 1, "disable_existing_loggers": False},
        },
        "CANAILLE_OIDC": {"ACTIVE_JWKS": [key.as_dict(private=True)]},
    }
