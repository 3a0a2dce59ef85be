"""Which source files of a Rust crate import which. It reads the text, and compiles nothing."""

import re
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""",
    re.DOTALL,
)
TOKEN = re.compile(r"::|\w+|\S")


class Module:
    """A file, or a `mod name { … }` inside one.

    `paths` holds every path that it mentions. `bindings` gives the path behind each name that a `use` brings in,
    and `globs` the paths of its `use …::*`.
    """

    def __init__(self, file, parent):
        self.file, self.parent = file, parent
        self.children, self.bindings, self.globs, self.paths, self.defined = {}, {}, [], [], set()

    def root(self):
        return self.parent.root() if self.parent else self

    def descendants(self):
        yield self
        for child in self.children.values():
            yield from child.descendants()


class Tokens:
    def __init__(self, text):
        self.left = TOKEN.findall(COMMENT_OR_LITERAL.sub(" ", text))[::-1]

    def peek(self):
        return self.left[-1] if self.left else None

    def take(self):
        return self.left.pop()

    def take_if(self, token):
        return self.peek() == token and self.take()


def read_file(file, folder, parent):
    module = Module(file, parent)
    read_items(Tokens(file.read_text()), module, folder)
    return module


def read_items(tokens, module, folder):
    """Reads to the end of the module. `folder` holds the files of its children."""
    depth = 0
    while tokens.peek() and depth >= 0:
        token = tokens.take()
        if token in "{}":
            depth += 1 if token == "{" else -1
        elif token == "mod":
            read_child(tokens, module, folder)
        elif token == "use" and tokens.peek() != "<":
            read_use(tokens, module, [])
        elif token in ("struct", "enum", "trait", "type", "fn", "const", "static") and depth == 0:
            module.defined.add(tokens.peek())
        elif token.isidentifier() and tokens.peek() == "::":
            path = [token]
            while tokens.take_if("::") and tokens.peek().isidentifier():
                path.append(tokens.take())
            module.paths.append(path)


def read_child(tokens, module, folder):
    name = tokens.take()
    if tokens.take() == "{":
        child = Module(module.file, module)
        read_items(tokens, child, folder / name)
    else:
        file = folder / f"{name}.rs"
        child = read_file(file if file.exists() else folder / name / "mod.rs", folder / name, module)
    module.children[name] = child


def read_use(tokens, module, prefix):
    """Reads one tree of a `use`, such as `a::{b as c, d::*}`."""
    token = tokens.take()
    if token == "{":
        while not tokens.take_if("}"):
            read_use(tokens, module, prefix)
            tokens.take_if(",")
    elif token == "*":
        module.globs.append(prefix)
        module.paths.append(prefix)
    elif token == "::":
        read_use(tokens, module, ["::"])
    elif tokens.take_if("::"):
        read_use(tokens, module, [*prefix, token])
    else:
        path = prefix if token == "self" else [*prefix, token]
        name = tokens.take() if tokens.take_if("as") else path[-1]
        module.bindings[name] = path
        module.paths.append(path)


def resolve(module, path, seen=()):
    """The module that defines what the path names, or None for another crate's. Re-exports are followed."""
    if not path:
        return module
    if (module, path) in seen:
        return None

    first, *rest = path
    seen = (*seen, (module, path))
    known = {"crate": module.root(), "super": module.parent, "self": module} | module.children
    if first in known:
        return resolve(known[first], rest, seen)
    if first in module.defined:
        return module
    if first in module.bindings:
        return resolve(module, module.bindings[first] + rest, seen)

    for glob in module.globs:
        if glob[0] in known and (found := resolve(module, glob + path, seen)):
            return found
    return None


def import_graph(source):
    """For each file under a crate's `src` folder, the other files whose items it names."""
    source = Path(source)
    graph = {}

    for module in read_file(source / "lib.rs", source, None).descendants():
        imported = graph.setdefault(module.file.relative_to(source).as_posix(), set())
        for path in module.paths:
            target = resolve(module, path)
            assert target or path[0] != "crate", f"{module.file}: cannot follow {'::'.join(path)}"
            if target and target.file != module.file:
                imported.add(target.file.relative_to(source).as_posix())

    return graph
