"""Checks that dependencies point one way. Run from the top of the repository, by `make lint`.

- A folder includes only the folders that USES gives it.
- Analysis includes no JSON and no I/O.
- No modules include one another in a circle. A module is a .c file with the header of the same name."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

Graph = dict[str, set[str]]

# Each folder of lib, and those that it may include. Every folder may include itself and dfprof.h.
USES = {
    "base": "",
    "wire": "base",
    "client": "base wire",
    "profile": "base",
    "symbols": "base profile",
    "unwind": "base symbols",
    "sampler": "base wire unwind",
    "probes": "base wire symbols unwind sampler",
    "record": "base wire symbols sampler probes",
    "artifact": "base profile",
    "collector": "base wire profile symbols unwind sampler probes artifact",
    "analysis": "base profile",
    "formats": "base profile artifact analysis",
    "load": "base profile symbols artifact formats",
    "push": "base profile artifact formats load",
    "render": "base profile probes analysis",
    "sql": "base profile render",
}
NOT_IN_ANALYSIS = re.compile(r"jansson\.h|yajl/.*|stdio\.h|unistd\.h|fcntl\.h|dirent\.h|base/file\.h")


def includes_of(file: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', file.read_text(), re.M)


def resolved(name: str, file: Path) -> Path | None:
    """The project's header that the name stands for, or None for that of a library."""
    found = [path for path in (file.parent / name, Path("lib", name)) if path.exists()]
    return found[0].resolve().relative_to(Path.cwd()) if found else None


def folder_faults(file: Path) -> Iterator[str]:
    folder = file.parts[1]
    if folder not in USES:
        yield f"{file}: lib/{folder} has no place in the order of the folders"
        return
    for name in includes_of(file):
        header = resolved(name, file)
        if header and (header.parts[0] != "lib" or header.parts[1] not in [folder, *USES[folder].split()]):
            yield f"{file}: lib/{folder} may not include {header}"
        if folder == "analysis" and NOT_IN_ANALYSIS.fullmatch(name):
            yield f"{file}: analysis knows no JSON and no I/O, and so may not include {name}"


def module_graph(files: list[Path]) -> Graph:
    graph: Graph = {}
    for file in files:
        module = str(file.with_suffix(""))
        headers = [resolved(name, file) for name in includes_of(file)]
        graph.setdefault(module, set()).update(str(header.with_suffix("")) for header in headers if header)
        graph[module].discard(module)
    return graph


def shortest_circle(graph: Graph, start: str) -> list[str] | None:
    paths, seen = [[start]], set()
    for path in paths:
        for module in sorted(graph.get(path[-1], ())):
            if module == start:
                return path
            if module not in seen:
                seen.add(module)
                paths.append([*path, module])
    return None


def circle_faults(graph: Graph) -> Iterator[str]:
    told: set[str] = set()
    for module in sorted(graph):
        if module not in told and (circle := shortest_circle(graph, module)):
            told.update(circle)
            yield "a circle of includes: " + " -> ".join([*circle, module])


def main() -> int:
    files = sorted(file for top in ("lib", "tools") for file in Path(top).rglob("*.[ch]"))
    order = {folder: set(used.split()) for folder, used in USES.items()}
    faults = [fault for file in files if file.parts[0] == "lib" for fault in folder_faults(file)]
    faults += [*circle_faults(order), *circle_faults(module_graph(files))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
