"""A registry on loopback that offers packages which are installed here, so that the real npx and uvx can fetch them."""

import io
import json
import re
import tarfile
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distributions
from urllib.parse import unquote


class Server(ThreadingHTTPServer):
    # npm opens many connections at once, and those beyond the queue would be reset.
    request_queue_size = 512


def serve(runner, program):
    """Offers all of the installation that holds `program`. Returns the variable that points `runner` at it."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_HEAD(self):
            content_type, make = pages.get(unquote(self.path), ("text/plain", bytes))
            body = make()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"

    if runner == "npx":
        pages |= npm_pages(program.parents[2], url)
        return {"npm_config_registry": url}

    pages |= python_pages(program.resolve().parents[1])
    return {"UV_DEFAULT_INDEX": url}


def npm_pages(installation, url):
    pages, listings = {}, {}

    for place in json.loads((installation / "package-lock.json").read_text())["packages"]:
        folder = installation / place
        if not place or not folder.exists():
            continue

        manifest = json.loads((folder / "package.json").read_text())
        name, version = manifest["name"], manifest["version"]
        # The installation ran no scripts either. Some download browsers, or report usage.
        manifest["scripts"] = {}

        archive = f"/{name}/-/{version}.tgz"
        pages[archive] = ("application/gzip", partial(tarball, folder, json.dumps(manifest).encode()))
        listing = listings.setdefault(name, {"name": name, "dist-tags": {"latest": version}, "versions": {}})
        listing["versions"][version] = manifest | {"dist": {"tarball": url + archive}}

    for name, listing in listings.items():
        pages[f"/{name}"] = ("application/json", json.dumps(listing).encode)
    return pages


def tarball(folder, manifest):
    def is_packed(entry):
        return None if entry.name in ("package/node_modules", "package/package.json") else entry

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as archive:
        archive.add(folder, "package", filter=is_packed)
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()


def python_pages(environment):
    pages = {}

    for package in distributions(path=[str(folder) for folder in environment.glob("lib/*/site-packages")]):
        name = re.sub(r"[-_.]+", "-", package.name).lower()
        tag = re.search(r"^Tag: (py3\S+|cp\S+)", package.read_text("WHEEL"), re.MULTILINE)[1]
        file = f"{name.replace('-', '_')}-{package.version}-{tag}.whl"

        pages[f"/{name}/"] = ("text/html", f'<a href="/{file}">{file}</a>'.encode)
        pages[f"/{file}"] = ("application/zip", partial(wheel, package))
    return pages


def wheel(package):
    """Its programs are left out, since the installer writes them again."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in package.files:
            if file.parts[0] != ".." and file.suffix != ".pyc" and file.name not in ("INSTALLER", "REQUESTED"):
                archive.write(file.locate(), file)
    return packed.getvalue()
