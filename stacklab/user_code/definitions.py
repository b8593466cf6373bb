"""Telling which of a module's functions and classes were edited, where it holds several."""

import ast
import hashlib
from collections.abc import Iterator

from stacklab.user_code.modules import own_fingerprint, own_modules

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def definition_fingerprint(reference: str) -> str:
    """A hash of the statements that a name rests on, and of the user's modules that those import.

    It only describes a run. No fit is reused on its word, since code can do what no reader sees.
    """
    module, _, name = reference.partition(":")
    own = own_modules(module)
    if module not in own or own[module].suffix != ".py":
        return own_fingerprint(reference)
    statements = _statements_behind(name.partition(".")[0], ast.parse(own[module].read_bytes()))
    parts = [ast.unparse(statement) for statement in statements]
    imported = {word for statement in statements for word in _imported_words(statement)}
    others = [other for other in own if other != module and imported & {*other.split(".")}]
    parts += [own_fingerprint(other) for other in sorted(others)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _statements_behind(name: str, module: ast.Module) -> list[ast.stmt]:
    """The top-level ones that set the name, then those that set a name which they read."""
    needed, found, count = {name, "*"}, list[ast.stmt](), 0
    while count < len(needed):
        count = len(needed)
        found = [each for each in module.body if not needed.isdisjoint(_names_set(each))]
        needed.update(n.id for each in found for n in ast.walk(each) if isinstance(n, ast.Name))
    return found


def _names_set(statement: ast.stmt) -> Iterator[str]:
    """A call such as `COLUMNS.append("age")` may change any name that it mentions."""
    if isinstance(statement, _DEFINITIONS):
        yield statement.name
        return
    parts = statement.targets if isinstance(statement, ast.Assign) else [statement]
    for node in (node for part in parts for node in ast.walk(part)):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(node, _DEFINITIONS):
            yield node.name


def _imported_words(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            yield from node.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module or "").split(".")
