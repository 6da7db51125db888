"""Small files of each document format, made from their parts."""

import io
import struct
import tarfile
import zipfile

OFFICE = "http://schemas.openxmlformats.org"
SPACES = " ".join(
    f'xmlns:{prefix}="{OFFICE}/{path}"'
    for prefix, path in {
        "w": "wordprocessingml/2006/main",
        "r": "officeDocument/2006/relationships",
        "m": "officeDocument/2006/math",
        "mc": "markup-compatibility/2006",
        "wp": "drawingml/2006/wordprocessingDrawing",
        "a": "drawingml/2006/main",
        "c": "drawingml/2006/chart",
        "p": "presentationml/2006/main",
    }.items()
)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def part(root, inner, attributes=""):
    return f'<?xml version="1.0"?><{root} {SPACES} {attributes}>{inner}</{root}>'


def relations(**targets):
    """Each name is both the id and, without its digits, the kind."""
    items = "".join(
        f'<Relationship Id="{key}" Type="{OFFICE}/{key.rstrip("0123456789")}" Target="{target}"'
        + (' TargetMode="External"/>' if "://" in target else "/>")
        for key, target in targets.items()
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{items}</Relationships>'


def word_parts(body, **parts):
    return {
        "word/document.xml": part("w:document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": relations(
            hyperlink="https://example.org/a?b=1&amp;c=2", **{kind: f"{kind}.xml" for kind in parts}
        ),
        **{f"word/{kind}.xml": part(f"w:{kind}", inner) for kind, inner in parts.items()},
    }


def ole(streams):
    """A compound file of small streams, whose names may have folders: {"a/b": b"..."}."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    nodes = {"": {"name": "Root Entry", "kind": 5}}
    mini, mini_table = b"", []
    for path, content in streams.items():
        parent = ""
        for name in path.split("/"):
            key = f"{parent}/{name}"
            if key not in nodes:
                nodes[key] = {"name": name, "kind": 1, "right": nodes[parent].get("child", free)}
                nodes[parent]["child"] = len(nodes) - 1
            parent = key
        count = -(-len(content) // 64)
        nodes[parent].update(kind=2, start=len(mini_table), size=len(content))
        mini_table += [*range(len(mini_table) + 1, len(mini_table) + count), end]
        mini += content.ljust(count * 64, b"\0")
    nodes[""].update(start=1, size=len(mini))
    directory = b""
    for node in nodes.values():
        name = f"{node['name']}\0".encode("utf-16-le")
        links = (free, node.get("right", free), node.get("child", free))
        place = (node.get("start", 0), node.get("size", 0))
        directory += struct.pack("<64sHBB3I36xIQ", name, len(name), node["kind"], 1, *links, *place)
    table, starts, body = [0xFFFFFFFD], [], b""
    for content in (mini, struct.pack(f"<{len(mini_table)}I", *mini_table), directory):
        count = -(-len(content) // 512)
        starts.append(len(table))
        table += [*range(len(table) + 1, len(table) + count), end]
        body += content.ljust(count * 512, b"\0")
    layout = (0, 1, starts[2], 0, 4096, starts[1], starts[2] - starts[1], end, 0, 0)
    header = struct.pack("<8s16x5H6x10I", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6, *layout)
    return header.ljust(512, b"\xff") + struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff") + body


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.randrange(1, 4)):
        start, length, other = rng.randrange(len(data) + 1), rng.randrange(1, 30), rng.randrange(len(data) + 1)
        patch = rng.choice([b"", rng.randbytes(length), b"9" * length, data[other : other + length]])
        data[start : start + length] = patch
    return bytes(data)
