"""A made-up harbour authority's site whose facts lie behind forms, buttons and scripts.

`python -m tests.support.form_site PORT SEED` serves it, and prints questions with their answers.
"""

import random
import sys
import threading
from html import escape
from urllib.parse import parse_qsl

from tests.support.site import Response, Site

PORTS = {"p1": "Aldermouth", "p2": "Brackwater", "p3": "Corrin Sound", "p4": "Dunmere"}
YEARS = range(2015, 2025)
ROWS_AT_ONCE = 10
_SYLLABLES = ["bel", "cor", "dra", "fen", "gal", "hal", "isk", "lor", "mar", "nev", "ost", "pel", "ryn", "sel", "tor"]
_MENU = {"vessels": "Vessel register", "wrecks": "Wrecks", "lights": "Lighthouses", "cargo": "Cargo", "login": "Staff"}
_ABOUT = (
    "<p>The Skerrow Harbour Authority looks after four ports and the waters between them. It keeps the register of "
    "vessels, charts the wrecks, maintains the lights and publishes the cargo figures of each year.</p>"
    "<p>Its records are brought up to date each spring, after the harbour masters have sent in their returns. Figures "
    "for earlier years are corrected when a mistake is found, so they may differ from those in printed reports.</p>"
)
_LOAD_MORE = """<script>
    document.querySelector("#next").onclick = async ({target}) => {
        const list = document.querySelector("#wrecks");
        const reply = await (await fetch(`/api/wrecks?from=${list.children.length}`)).json();
        list.insertAdjacentHTML("beforeend", reply.html);
        if (reply.last) target.remove();
    };
</script>"""
_FILL_TABLE = """fetch("/api/lights").then(reply => reply.json()).then(rows => {
    document.querySelector("tbody").innerHTML = rows.map(row => `<tr><td>${row[0]}<td>${row[1]}`).join("");
});"""


def _page(title, content):
    menu = " ".join(f'<a href="/{path}">{name}</a>' for path, name in _MENU.items())
    return (
        f'<!doctype html><html lang="en"><title>{title}</title><nav>{menu}</nav><main><h1>{title}</h1>{content}</main>'
        '<footer><form method="post" action="/newsletter"><input type="email" name="address">'
        "<button>Subscribe</button></form></footer></html>"
    )


def _select(name, options):
    listed = "".join(f'<option value="{value}">{label}</option>' for value, label in options.items())
    return f'<label>{name.title()} <select name="{name}">{listed}</select></label>'


class FormSite(Site):
    """The same seed gives the same vessels, wrecks, lights and cargo."""

    def __init__(self, seed=0, port=0):
        super().__init__(port)
        chance = random.Random(seed)
        names = [f"{first}{second}".title() for first in _SYLLABLES for second in _SYLLABLES]
        chance.shuffle(names)
        self.vessels = [(name, chance.choice(list(PORTS)), chance.randint(200, 9000)) for name in names[:40]]
        self.wrecks = [(name, chance.randint(1750, 1950)) for name in names[40:77]]
        self.lights = [(f"{name} Point", chance.randint(11, 79)) for name in names[77:85]]
        self.cargo = {(port, year): chance.randint(10_000, 99_999) for port in PORTS for year in YEARS}
        self._token = f"{chance.getrandbits(64):x}"
        links = "".join(f'<li><a href="/{path}">{name}</a></li>' for path, name in _MENU.items())
        table = "<table><thead><tr><th>Light<th>Height (m)</thead><tbody></tbody></table>"
        login = (
            '<form method="post"><input name="user"><input type="password" name="word"><button>Enter</button></form>'
        )
        self.add("/", _page("Skerrow Harbour Authority", f"{_ABOUT}<ul>{links}</ul>"))
        self.add("/vessels", self._vessels)
        wrecks = f'<ul id="wrecks">{self._wrecks(0)}</ul><button id="next">Load more</button>'
        self.add("/wrecks", _page("Charted wrecks", f"{_ABOUT}{wrecks}{_LOAD_MORE}"))
        self.add("/api/wrecks", self._more_wrecks)
        self.add("/lights", _page("Lighthouses", f'{_ABOUT}{table}<script src="/lights.js"></script>'))
        self.add("/lights.js", Response(_FILL_TABLE, content_type="text/javascript"))
        self.add("/api/lights", self.lights)
        self.add("/cargo", self._cargo)
        self.add("/login", _page("Staff", f"{_ABOUT}{login}"))

    def questions(self):
        """Return a question and its answer for the GET form, the button, the script and the POST form."""
        (vessel, port, tons), (light, height) = self.vessels[7], self.lights[5]
        return [
            (f"What is the tonnage of the vessel {vessel}, registered at {PORTS[port]}?", tons),
            ("How many charted wrecks are listed?", len(self.wrecks)),
            (f"In which year was the {self.wrecks[-3][0]} wrecked?", self.wrecks[-3][1]),
            (f"How many metres high is the light at {light}?", height),
            (f"How many tonnes of cargo did {PORTS['p3']} handle in 2019?", self.cargo["p3", 2019]),
        ]

    def _vessels(self, request):
        form = (
            '<form action="/vessels"><input type="hidden" name="register" value="main">'
            f'<label>Vessel name <input name="q"></label>{_select("port", PORTS)}<button>Search</button></form>'
        )
        if request.query.get("register") != "main":
            return _page("Vessel register", f"{_ABOUT}{form}")
        wanted = request.query.get("q", "")
        rows = "".join(
            f"<tr><td>{name}<td>{PORTS[port]}<td>{tons}"
            for name, port, tons in self.vessels
            if wanted.lower() in name.lower() and port == request.query.get("port")
        )
        found = f"<table><tr><th>Vessel<th>Port<th>Tonnage{rows}</table>" if rows else "<p>No vessel was found.</p>"
        return _page(f"Vessels named {escape(wanted)}", f"{form}{found}")

    def _wrecks(self, start):
        return "".join(f"<li>{name}, wrecked in {year}</li>" for name, year in self.wrecks[start:][:ROWS_AT_ONCE])

    def _more_wrecks(self, request):
        start = int(request.query["from"])
        return {"html": self._wrecks(start), "last": start + ROWS_AT_ONCE >= len(self.wrecks)}

    def _cargo(self, request):
        """Serve a form that, like most POST forms, wants its token back both in a field and in a cookie."""
        if request.method == "GET":
            form = (
                f'<form method="post"><input type="hidden" name="check" value="{self._token}">{_select("port", PORTS)}'
                f"{_select('year', {year: year for year in YEARS})}<button>Show</button></form>"
            )
            return Response(_page("Cargo", f"{_ABOUT}{form}"), headers={"Set-Cookie": f"check={self._token}; Path=/"})
        sent = dict(parse_qsl(request.body.decode()))
        if sent.get("check") != self._token or request.headers.get("cookie") != f"check={self._token}":
            return Response("The form has expired.", 400)
        port, year = sent["port"], int(sent["year"])
        return _page("Cargo", f"<p>{PORTS[port]} handled {self.cargo[port, year]} tonnes of cargo in {year}.</p>")


if __name__ == "__main__":
    with FormSite(seed=int(sys.argv[2]), port=int(sys.argv[1])) as site:
        print(site.url, *(f"{question}\t{answer}" for question, answer in site.questions()), sep="\n", flush=True)
        threading.Event().wait()
